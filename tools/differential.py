"""Run random short programs on real Paddle and on simamp's cpu, and show those that disagree.

    python -m tools.differential [COUNT] [FIRST_SEED]

It needs the `oracle` extra, and exits with 1 if any program disagrees.
"""

import sys
import warnings
from collections import Counter

from tests.differential.outcomes import apart, difference, simulated
from tests.differential.programs import program


def main(count: int = 2000, first: int = 0) -> int:
    warnings.simplefilter("ignore")
    import paddle

    def disagreement(lines: list[str]) -> str | None:
        (theirs,) = apart(paddle, [lines])
        return theirs and difference(theirs, simulated(lines))

    tally: Counter[str] = Counter()
    programs = [program(seed) for seed in range(first, first + count)]
    for seed, (lines, theirs) in enumerate(
        zip(programs, apart(paddle, programs), strict=True), first
    ):
        if theirs is None:
            tally["crash Paddle"] += 1
        elif not difference(theirs, simulated(lines)):
            tally["fail alike" if theirs["error"] else "agree"] += 1
        else:
            tally["disagree"] += 1
            for line in lines[::-1]:  # Drop each line that the disagreement does not need.
                shorter = [other for other in lines if other is not line]
                lines = shorter if disagreement(shorter) else lines
            print(f"# seed {seed}: {disagreement(lines)}", *lines, sep="\n", flush=True)
    print(", ".join(f"{n} {kind}" for kind, n in tally.most_common()))
    return bool(tally["disagree"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
