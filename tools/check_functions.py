"""Checks CUDA's functions against an H100's checksums, which cover every float32 input.

    python -m tools.check_functions ../shared/h100/functions.npz [--log FILE] [NAME ...]

With numba a function takes up to a minute. A run that is given the log of an interrupted one goes
on from there, so start a new log after changing the code.
"""

import argparse
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tests.h100_functions import FUNCTIONS, checksum

BLOCKS, BLOCKS_PER_LINE = 4096, 512


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recording", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FUNCTIONS))
    parser.add_argument("--log", type=Path, default=Path(os.devnull))
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - set(FUNCTIONS):
        parser.error(f"no such function: {', '.join(sorted(unknown))}")
    if find_spec("numba"):
        os.environ.setdefault("SIMAMP_KERNELS", "numba")
    done = set(options.log.read_text().splitlines()) if options.log.exists() else set()
    failures = 0
    with np.load(options.recording) as recording, options.log.open("a", buffering=1) as log:
        for name in options.names or FUNCTIONS:
            expected, wrong = recording[f"{name}/checksums"].tolist(), []
            for start in range(0, BLOCKS, BLOCKS_PER_LINE):
                blocks = range(start, start + BLOCKS_PER_LINE)
                line = f"{name}: blocks {start} to {blocks[-1]} match"
                if line not in done:
                    differing = [b for b in blocks if checksum(name, b) != expected[b]]
                    print(f"{line}, except {differing}" if differing else line, file=log)
                    wrong += differing
            print(f"{name}: {BLOCKS - len(wrong)} of {BLOCKS} checksums match", flush=True)
            failures += len(wrong)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
