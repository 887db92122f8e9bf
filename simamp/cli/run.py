"""`simamp run`."""

import sys
from argparse import Namespace

from simamp.cli.jobs import chosen_devices, new_job
from simamp.runner.launch import Options, launched


def main(options: Namespace) -> int:
    """With several devices, it runs on all and exits as the first failure did."""
    jobs = [new_job(options.script, device, options) for device in chosen_devices(options)]
    statuses = []
    for job in jobs:
        if len(jobs) > 1:
            print(f"== {job.header.device} ==", flush=True)
        with launched(job, Options(capture=False)) as launch:
            outcome = launch.wait()
        if outcome.problem:
            print(f"simamp: {outcome.problem}", file=sys.stderr)
        statuses.append(outcome.status)
    return next(filter(None, statuses), 0)
