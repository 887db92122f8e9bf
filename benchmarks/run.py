"""Prints every ratio, or those of the named sections. Needs the `test` and `oracle` extras.

Times are CPU time on one thread unless a line says otherwise.
"""

import os
import sys
import warnings

for _limit in ("SIMAMP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_limit] = "1"
os.environ.update(SIMAMP_KERNELS="numpy", SIMAMP_DEVICE="a100")


def main():
    from comparing import comparing
    from plugin import plugin
    from products import cliffs, units
    from ranks import ranks
    from steps import against_paddle, scaling
    from timing import KERNELS

    warnings.simplefilter("ignore")
    sections = {
        section.__name__: section
        for section in (units, cliffs, against_paddle, scaling, ranks, plugin, comparing)
    }
    for name in sys.argv[1:] or sections:
        print(f"{name:<68}" + "".join(f"{choice:>9}" for choice in KERNELS))
        sections[name]()


if __name__ == "__main__":
    main()
