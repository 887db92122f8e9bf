"""Measures the guess for unlisted shapes, by leaving recorded shapes out of the H100's table.

    python tools/plan_guesses.py ../shared/h100/product-plans.csv.gz

Most listed shapes lie on a grid of common sizes, and the others were drawn at random. A random one
is left out alone. One on the grid has neighbours that are too like it, so all with its K go too.
"""

import argparse
import csv
import gzip
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from simamp.arithmetic.formats import BY_NAME, Array, bits
from simamp.arithmetic.plan import Plan
from simamp.arithmetic.rounding import convert, widen
from simamp.device import find_device
from simamp.device.plans import parse_key, table_shapes
from simamp.device.products import planned_product

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.h100_inputs import fingerprint_operands


@cache
def fingerprint(plan: Plan, dtype: str, k: int, has_bias: bool) -> Array:
    a, b, bias = map(widen, fingerprint_operands(k, dtype))  # type: ignore[no-untyped-call]
    stored = BY_NAME[dtype]
    wide = planned_product(find_device("h100"), plan, stored, a, b, bias if has_bias else None)
    return bits(convert(wide, stored))


def is_guessed(row: dict[str, str], is_on_grid: bool) -> bool:
    dtype, gemm = parse_key("{dtype} {mode} {batch}x{m}x{k}x{n}".format(**row))
    listed = table_shapes("h100", dtype, gemm.layout)
    assert listed is not None
    kept = np.arange(len(listed.numbers)) != listed.find(gemm)
    if is_on_grid:
        kept &= listed.sizes[2] != gemm.k
    plan = replace(listed, sizes=listed.sizes[:, kept], numbers=listed.numbers[kept]).guess(gemm)
    ours = fingerprint(plan, dtype, gemm.k, gemm.layout == "linear")[: gemm.m, : gemm.n]
    return [f"{word:x}" for word in ours.flat] == row["fingerprint"].split()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("recording", type=Path)
    parser.add_argument("--most", type=int, default=4000, help="shapes to try in each group")
    options = parser.parse_args()
    with gzip.open(options.recording, "rt") as file:
        rows = list(csv.DictReader(file))

    uses = Counter(row[size] for row in rows for size in "mkn")
    groups = defaultdict(list)
    for row in rows:
        is_on_grid = all(uses[row[size]] > 1000 for size in "mkn")
        kind = "float32" if row["dtype"] == "float32" else "half precision"
        groups[kind, is_on_grid].append(row)
    for (kind, is_on_grid), group in sorted(groups.items()):
        tried = group[:: -(-len(group) // options.most)]
        share = sum(is_guessed(row, is_on_grid) for row in tried) / len(tried)
        print(f"{kind}, {'on the grid' if is_on_grid else 'random'}: {share:.1%} of {len(tried)}")


if __name__ == "__main__":
    main()
