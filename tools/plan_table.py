"""Builds the table of an H100's plans from its recording, or checks the table against it.

    python tools/plan_table.py check ../shared/h100/product-plans.csv.gz
    python tools/plan_table.py build ../shared/h100/product-plans.csv.gz
    python tools/plan_table.py recover ../shared/h100/product-plans.csv.gz

Most rows of the recording give their plan. The others get one from the name and the grid of the
kernel that ran: a rule for each family offers a few plans, likeliest first, and the first that
gives the row's fingerprint is taken. The fingerprint alone would not do, as a tiny one fits many.

`recover` measures the search that has no kernel's name to go by, on a sample of the fingerprints.
"""

import argparse
import csv
import gzip
import math
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import BY_NAME, Array
from simamp.arithmetic.fused_product import fused_product
from simamp.arithmetic.plan import Chain, Plan, carry_out
from simamp.arithmetic.rounding import convert, widen
from simamp.arithmetic.tensor_core import tensor_core_product
from simamp.calibrate.plans import PlanSearch
from simamp.device.plan_table import Entry, read_listing, read_plans, write_table

ROOT = Path(__file__).parents[1]
TABLE = ROOT / "devices/plans/h100.npz"
SAMPLE = ROOT / "tests/data/h100/fingerprints.csv"
sys.path.insert(0, str(ROOT))

from tests.h100_inputs import cancelling, fingerprint_operands, operand  # noqa: E402

_GIVEN = ("step", "chunk", "tile", "partials", "bias")
_parsed = cache(Plan.parse)


class Row(NamedTuple):
    dtype: str
    mode: str
    batch: int
    m: int
    k: int
    n: int
    given: Plan | None
    kernels: str
    fingerprint: str
    same_on_h200: bool

    def grid(self, kernel: int = 0) -> list[int]:
        return [int(size) for size in self.kernels.split()[kernel].rpartition(":")[2].split("x")]

    @property
    def family(self) -> str:
        return "_".join(self.kernels.split(":")[0].split("_")[:2])

    @property
    def corner(self) -> Array:
        dtype = BY_NAME[self.dtype]
        words = np.array([int(word, 16) for word in self.fingerprint.split()], f"u{dtype.itemsize}")
        return words.view(dtype).reshape(min(self.m, 4), min(self.n, 4))

    @property
    def is_contiguous(self) -> bool:
        """Of a matrix times a vector: whether the matrix is stored along K."""
        return self.mode == "NT" if self.m == 1 else self.mode != "TN"


def read_rows(path: Path) -> Iterator[Row]:
    with gzip.open(path, "rt") as file:
        for row in csv.DictReader(file):
            batch, m, k, n = (int(row[name]) for name in ("batch", "m", "k", "n"))
            given = None
            if row["step"]:
                words = (f"{name}={row[name]}" for name in _GIVEN if row[name])
                given = _parsed(" ".join(words))
            rest = row["kernels"], row["fingerprint"], row["same_on_h200"] == "1"
            yield Row(row["dtype"], row["mode"], batch, m, k, n, given, *rest)


def likely_plans(row: Row) -> list[Plan]:
    """One rule for each family of kernels."""
    name, splits = row.kernels, row.grid()[2] // row.batch
    if name.startswith("sm80_xmma_gemm_f32") and splits > 1:
        return [Plan(lanes=splits, width=8)]
    if name.startswith("gemmk1"):
        return [Plan(start="-0")]
    if row.given and row.given.partials == "half" and row.mode == "linear":
        # Few fingerprints can tell `after` from `last`, and all of those say `after`.
        return [replace(row.given, bias="after")]
    if row.given:
        return [row.given]
    if name.startswith("gemmSN_NN"):
        few = row.k <= 128 and row.k % 2 == 0 and (row.m <= 5 or row.dtype == "float32")
        counts = (2, 4) if few else (4, 2)
        return [Plan(chunk=_share(row.k, runs), span=512 // runs) for runs in counts]
    if name.startswith("gemmSN_TN"):
        return [Plan(lanes=16, width=1, span=16)]
    if name.startswith("gemv2T"):
        return [Plan(lanes=16, width=1, span=32)]
    if name.startswith("gemv2N"):
        return [Plan(), Plan(lanes=2)]
    if name.startswith("gemvNSP"):
        return [Plan(lanes=lanes, width=4, fold=32) for lanes in (32, 24)]
    if name.startswith("gemvx"):
        bias = "after" if "epilogue" in name else "last"
        chunk = _share(row.k, splits)
        return [replace(plan, chunk=chunk, bias=bias) for plan in _gemvx(row, chunk)]
    if name.startswith("dot"):
        plan = Plan(lanes=128 * row.grid()[0], width=1, fold=128, totals=4)
        paired = replace(plan, width=2, span=1)
        return [paired if row.is_contiguous or row.m == row.n else plan]
    if "sgemm_largek" in name:
        return [Plan(chunk=_share(row.k, row.grid(1)[2], 8))]
    if name.startswith("cutlass") and "splitKreduce" in name:
        step, chunk = 8 if "s1688" in name else 16, _share(row.k, splits, 8)
        tiles = (128, 32) if "wmma" in name else (32,)
        return [Plan(step, chunk, tile, "half", "after") for tile in tiles]
    if name.startswith("nvjet") and "splitK" in name:  # On the card these lose K's last terms.
        return [Plan(16, _share(row.k // 64 * 64, row.grid()[1], 64))]
    return [Plan(1 if row.dtype == "float32" else 16)]


def _gemvx(row: Row, depth: int) -> list[Plan]:
    """A block's threads are shared among its outputs: as lanes of up to 64 products, or of one."""
    interleaved = Plan(lanes=32, width=1, fold=32)
    outputs = _share(max(row.m, row.n), row.grid()[0])
    if row.is_contiguous and row.m != row.n:
        lanes = 2 if depth <= 32 else 16 if row.dtype == "float16" else 32
        interleaves = depth > 512
    else:
        narrow = row.dtype == "float32" and depth <= 256
        lanes = 2 if narrow else min(32, 512 // (1 << (outputs - 1).bit_length()))
        interleaves = depth < row.k or (depth > 256 and outputs <= 16)
    plans = [
        Plan(lanes=count, width=64 * (depth > 64 * count), fold=count)
        for count in (lanes, 32, 16, 8, 2)
    ]
    return [interleaved, *plans] if interleaves else [*plans, interleaved]


def _share(total: int, parts: int, multiple: int = 1) -> int:
    return -(-total // (parts * multiple)) * multiple


def entry(row: Row) -> Entry:
    plans = [_whole_run_as_zero(plan, row.k) for plan in likely_plans(row)]
    fitting = next(filter(partial(reproduces, row), plans), None)
    return Entry(*row[:6], fitting or plans[0], fitting is not None, row.same_on_h200)


@cache
def _whole_run_as_zero(plan: Plan, depth: int) -> Plan:
    return plan if plan.chunk < depth else replace(plan, chunk=0)


def reproduces(row: Row, plan: Plan) -> bool:
    corner = _result(row.dtype, row.k, row.mode == "linear", plan)[: row.m, : row.n]
    return corner.tobytes() == row.corner.tobytes()


@cache
def _result(dtype: str, depth: int, has_bias: bool, plan: Plan) -> Array:
    a, b, bias = map(widen, fingerprint_operands(depth, dtype))
    wide = carry_out(plan, a, b, bias if has_bias else None, BY_NAME[dtype], hopper_chain(dtype))
    return convert(wide, BY_NAME[dtype])


def hopper_chain(dtype: str) -> Chain:
    def chain(a: Array, b: Array, c: Array | None, step: int) -> Array:
        if step == 1:
            return fused_product(a, b, c)
        return tensor_core_product(a, b, c, inputs=dtype, step=step, fraction_bits=25)

    return chain


def listed_plans(rows: list[Row]) -> Iterator[Plan]:
    """What the shipped table holds for each row."""
    texts, numbers = read_plans(TABLE), {}
    for kind in {row[:2] for row in rows}:
        for *shape, number in zip(
            *(x.tolist() for x in read_listing(TABLE, *kind)[:5]), strict=True
        ):
            numbers[*kind, *shape] = number
    return (_parsed(texts[numbers[row[:6]]]) for row in rows)


def write_sample(rows: list[Row], entries: list[Entry]) -> None:
    """For the tests: cheap shapes of each family of kernels and kind of plan, each at its own K."""
    kinds: dict[tuple[object, ...], dict[int, Row]] = defaultdict(dict)
    by_cost = sorted(zip(rows, entries, strict=True), key=lambda pair: math.prod(pair[0][2:6]))
    for row, listed in by_cost:
        tells = row.k == 1 or (row.k >= 100 and row.corner.any())
        if listed.reproduced and tells and math.prod(row[2:6]) <= 1 << 22:
            fields = tuple(word.rstrip("0123456789") for word in str(listed.plan).split())
            kinds[row.dtype, row.mode, row.batch > 1, row.family, fields].setdefault(row.k, row)
    chosen = sorted(row[:6] + row[8:9] for kind in kinds.values() for row in [*kind.values()][:2])
    SAMPLE.parent.mkdir(parents=True, exist_ok=True)
    lines = [(*Row._fields[:6], "fingerprint"), *chosen]
    SAMPLE.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))


def check(rows: list[Row]) -> None:
    counts, equal, missed = Counter(), Counter(), Counter()
    for row, plan in zip(rows, listed_plans(rows), strict=True):
        kind = "float32" if row.dtype == "float32" else "half precision"
        counts[kind] += 1
        if reproduces(row, plan):
            equal[kind] += 1
        else:
            missed[f"{row.dtype} {row.family}"] += 1
    for kind, count in counts.items():
        print(f"{kind}: {equal[kind]} of {count} fingerprints ({equal[kind] / count:.2%})")
    for kernel, count in missed.most_common():
        print(f"not reproduced: {count} of {kernel}")


def recover(rows: list[Row], size: int = 300) -> None:
    groups = defaultdict(list)
    for row, plan in zip(rows, listed_plans(rows), strict=True):
        is_plain = plan == Plan(plan.step, tile=plan.tile)
        precision = "float32" if row.dtype == "float32" else "half precision"
        groups[f"{precision}, {'one chain' if is_plain else 'runs or lanes'}"].append((row, plan))
    for name, group in sorted(groups.items()):
        found = ordinary = strict = 0
        for row, listed in random.Random(0).sample(group, size):
            fitting = _search(row.dtype, row.k, row.mode == "linear").fitting(row.corner)
            if plan := next(fitting, None):
                found += 1
                ordinary += _agree(row, plan, listed, cancels=False)
                strict += _agree(row, plan, listed, cancels=True)
        print(
            f"{name} ({len(group)} rows): a plan for {found} of {size}, equal to the listed one"
            f" for {ordinary} on ordinary inputs and for {strict} on cancelling ones"
        )


@cache
def _search(dtype: str, depth: int, has_bias: bool) -> PlanSearch:
    a, b, bias = fingerprint_operands(depth, dtype)
    steps = (1,) if dtype == "float32" else (16, 8, 1)
    return PlanSearch(a, b, bias if has_bias else None, BY_NAME[dtype], hopper_chain(dtype), steps)


def _agree(row: Row, first: Plan, second: Plan, cancels: bool) -> bool:
    """In all 256 results of other operands."""
    if first == second:
        return True
    a, b = operand(1, (16, row.k), row.dtype, 3), operand(2, (row.k, 16), row.dtype, 3)
    a, b = map(widen, cancelling(3, a, 1, b, 0) if cancels else (a, b))
    bias = (
        widen(operand(4, (16,), row.dtype, -10 if cancels else 6)) if row.mode == "linear" else None
    )
    dtype, chain = BY_NAME[row.dtype], hopper_chain(row.dtype)
    one, other = (convert(carry_out(x, a, b, bias, dtype, chain), dtype) for x in (first, second))
    return one.tobytes() == other.tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["build", "check", "recover"])
    parser.add_argument("recording", type=Path)
    arguments = parser.parse_args()
    rows = list(read_rows(arguments.recording))
    if arguments.action == "build":
        entries = list(map(entry, rows))
        write_table(TABLE, entries)
        write_sample(rows, entries)
    (recover if arguments.action == "recover" else check)(rows)


if __name__ == "__main__":
    main()
