"""What it costs to be one of many ranks. As a script, this is the work that is measured."""

import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from timing import report, with_each_kernel_set

RANKS, STEPS = 8, 10


def ranks():
    for name in ("transformer", "mlp"):
        title = f"{RANKS} data-parallel ranks against {RANKS} single runs: {name}"
        report(title, *with_each_kernel_set(lambda name=name: _against_single_runs(name)))


def _against_single_runs(name):
    turns = [[_seconds(name, count) for count in (RANKS, 1)] for _ in range(3)]
    together, alone = map(min, zip(*turns, strict=True))
    return together / alone


def _seconds(name, count):
    """The CPU time of `RANKS` processes in runs of `count`, with start-up and the hubs.

    Single runs also go side by side, since a process takes more CPU time when all cores are busy.
    """
    from simamp import run_ranks

    def used():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    start = used()
    with ThreadPoolExecutor(RANKS) as pool:
        list(pool.map(partial(run_ranks, __file__, args=[name]), [count] * (RANKS // count)))
    return used() - start


if __name__ == "__main__":
    import paddle
    from workloads import training_step

    paddle.distributed.init_parallel_env()
    step = training_step(paddle, sys.argv[1], amp=True, wrap=paddle.DataParallel)
    for _ in range(STEPS):
        step()
