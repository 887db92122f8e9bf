"""Counts the whole results of an H100's libraries that simamp equals in every bit.

python tools/replay_libraries.py ../shared/h100 [--device h100] [--misses]
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import simamp

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests import h100_cudnn, h100_products


class Outcome(NamedTuple):
    kind: str
    case: str
    is_equal: bool


def cases(path: Path) -> list[dict[str, Any]]:
    with np.load(path) as archive:
        return list(json.loads(str(archive["manifest"]))["cases"])


def products(path: Path) -> Iterator[Outcome]:
    for case in cases(path):
        kind = "float32" if case["dtype"] == "float32" else "half-precision"
        digest = h100_products.digest(h100_products.product(case))  # type: ignore[no-untyped-call]
        name = "{dtype} {mode} {batch}x{m}x{k}x{n}".format(**case)
        yield Outcome(f"{kind} products", name, digest == case["sha256"])


def cudnn(path: Path) -> Iterator[Outcome]:
    """Leaves out the cases that differ from run to run on the card."""
    for case in cases(path):
        if case["op"] in h100_cudnn.REPLAYS and case.get("repeatable", True):
            kind = "float32" if case["dtype"] == "float32" else "half-precision"
            for name, is_equal in h100_cudnn.outcomes(case).items():  # type: ignore[no-untyped-call]
                part = name if "part" in case or "causal" in case else ""
                yield Outcome(f"{kind} {case['op']} {part}", f"{case['id']} {name}", is_equal)


REPLAYS = {"products.npz": products, "cudnn.npz": cudnn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help=f"holds {' and '.join(REPLAYS)}")
    parser.add_argument("--device", default="h100")
    parser.add_argument("--misses", action="store_true", help="name each result that differs")
    options = parser.parse_args()
    if missing := [name for name in REPLAYS if not (options.folder / name).is_file()]:
        parser.error(f"{options.folder} lacks {' and '.join(missing)}")

    with simamp.simulate(options.device):
        outcomes = [
            outcome for name, replay in REPLAYS.items() for outcome in replay(options.folder / name)
        ]
    equal = Counter(outcome.kind for outcome in outcomes if outcome.is_equal)
    for kind, count in sorted(Counter(outcome.kind for outcome in outcomes).items()):
        print(f"{kind:44} {equal[kind]:4} of {count:4}")
        for outcome in outcomes if options.misses else ():
            if outcome.kind == kind and not outcome.is_equal:
                print(f"    differs: {outcome.case}")


if __name__ == "__main__":
    main()
