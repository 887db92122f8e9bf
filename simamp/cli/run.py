"""`simamp run`."""

import sys
from argparse import Namespace

from simamp.cli.jobs import chosen_devices, new_job
from simamp.runner.launch import Options, launched


def main(options: Namespace) -> int:
    """With several devices, it runs on all and exits as the first failure did."""
    jobs = {d.label: new_job(options.script, d, options) for d in chosen_devices(options)}
    statuses = []
    for label, job in jobs.items():
        if len(jobs) > 1:
            print(f"== {label} ==", flush=True)
        with launched(job, Options(capture=False)) as launch:
            outcome = launch.wait()
        if outcome.problem:
            print(f"simamp: {outcome.problem}", file=sys.stderr)
        statuses.append(outcome.status)
    return next(filter(None, statuses), 0)
