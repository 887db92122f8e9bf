"""Prints every ratio, or those of the named sections. Needs the `test` and `oracle` extras.

Times are CPU time on one thread unless a line says otherwise.
"""

import argparse
import os
import warnings
from functools import partial

from timing import KERNELS

for _limit in ("SIMAMP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_limit] = "1"
os.environ.update(SIMAMP_KERNELS="numpy", SIMAMP_DEVICE="h100")


def sections():
    """Imported here, since numpy reads the limits above as it loads."""
    from checking import checking
    from comparing import comparing
    from plugin import plugin
    from products import cliffs, units
    from ranks import ranks
    from steps import against_paddle, building, memory, overheads, scaling
    from workloads import REAL_SIZE, WORKLOADS

    others = building, overheads, scaling, units, cliffs, ranks, plugin, comparing, checking
    return {
        **{name: partial(against_paddle, name) for name in WORKLOADS},
        **{f"{name}-memory": partial(memory, name) for name in REAL_SIZE},
        **{section.__name__: section for section in others},
    }


def main():
    warnings.simplefilter("ignore")
    known = sections()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", nargs="*", help=f"any of: {', '.join(known)}")
    names = parser.parse_args().section or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no section is named {unknown[0]}. Choose from {', '.join(known)}.")
    for name in names:
        print(f"{name:<68}" + "".join(f"{choice:>9}" for choice in KERNELS))
        known[name]()


if __name__ == "__main__":
    main()
