"""How many threads to use. It never changes a result."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache

from simamp.errors import InputError

_LIBRARY_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def thread_count() -> int:
    """`SIMAMP_THREADS`, or else this process's share of the cores that it may use."""
    given = os.environ.get("SIMAMP_THREADS", "").strip()
    if given and not (given.isdecimal() and int(given) > 0):
        raise InputError(f"SIMAMP_THREADS is {given!r}. Set it to a whole number from 1 up.")
    if given:
        return int(given)
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return max(cores // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")), 1)


def in_parallel(work: Callable[[int, int], None], most: int) -> None:
    """Call `work(share, shares)` for each share, on up to `most` threads."""
    shares = min(most, thread_count()) if most > 1 else 1
    if shares == 1:
        return work(0, 1)
    with ThreadPoolExecutor(shares - 1) as pool:
        try:
            others = [
                pool.submit(copy_context().run, work, share, shares) for share in range(1, shares)
            ]
        except RuntimeError:  # Pools take no work once Python has begun to exit.
            if threading.main_thread().is_alive():
                raise
            return work(0, 1)
        work(0, shares)
    for other in others:
        other.result()


@cache
def limit_library_threads() -> None:
    """Hold numpy's BLAS to the same count, where a cap is set or test workers share the cores."""
    capped = "SIMAMP_THREADS" in os.environ or "PYTEST_XDIST_WORKER_COUNT" in os.environ
    if capped and os.environ.get("OPENBLAS_NUM_THREADS") != str(thread_count()):
        from threadpoolctl import threadpool_limits

        threadpool_limits(thread_count(), "blas")


def thread_limits(processes: int) -> dict[str, str]:
    """The environment under which so many processes together use no more threads than this one."""
    return dict.fromkeys(
        ("SIMAMP_THREADS", *_LIBRARY_LIMITS), str(max(thread_count() // processes, 1))
    )
