"""`simamp run`."""

import sys
from argparse import Namespace

from simamp.cli.jobs import chosen_devices, new_job
from simamp.runner import evidence
from simamp.runner.launch import Options, launched


def main(options: Namespace) -> int:
    """With several devices, it runs on all and exits as the first failure did."""
    jobs = {d.label: new_job(options.script, d, options) for d in chosen_devices(options)}
    how = Options(capture=False, keep_going=options.keep_going, evidence=options.evidence)
    statuses = []
    for label, job in jobs.items():
        if len(jobs) > 1:
            print(f"== {label} ==", flush=True)
        with launched(job, how) as launch:
            outcome = launch.wait()
            lacks, calls = launch.lacks(), evidence.read_tallies(launch.files(".evidence"))
        if outcome.problem:
            print(f"simamp: {outcome.problem}", file=sys.stderr)
        if lacks:
            print(*(f"simamp: {line}" for line in lacks), sep="\n", file=sys.stderr)
            ending = "stopped early, so it may lack more" if outcome.status else "ran to its end"
            print(f"simamp: with stand-ins, which void its results, it {ending}.", file=sys.stderr)
        if options.evidence:
            print(
                *(f"simamp: {line}" for line in evidence.report(calls)), sep="\n", file=sys.stderr
            )
        statuses.append(2 if lacks else outcome.status)
    return next(filter(None, statuses), 0)
