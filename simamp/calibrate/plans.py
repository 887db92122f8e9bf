"""Finds the plans that explain a matrix product's result, knowing nothing of the kernel that ran.

Operands whose products cancel serve best, because their result is all rounding error. Even so, a
small result may fit several plans: try the first on further results before trusting it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from simamp.arithmetic.formats import HALVES, Array, DType, bits, canonical
from simamp.arithmetic.plan import Chain, Plan, join_runs, sum_runs
from simamp.arithmetic.rounding import convert, widen

_MOST_RUNS = 512
_MOST_DEALT_TILES = 64
_TILES = (0, 32, 64, 128)
# How runs may be joined. Where results cannot tell two ways apart, cuBLAS's comes first.
_JOINS = (
    Plan(),
    Plan(bias="first"),
    Plan(bias="after"),
    Plan(partials="half", bias="after"),
    Plan(partials="serial", bias="first"),
    Plan(partials="half"),
    Plan(partials="half", bias="first"),
    Plan(partials="serial"),
    Plan(partials="serial", bias="after"),
)


class PlanSearch:
    """For `a` (M, K), `b` (K, N) and `bias` (N,), which hold values of `dtype`.

    `steps` are those that `chain` can take, likeliest first: (16, 8, 1) for float16 on an H100.
    A plan is tried once, so further results of the same operands cost little.
    """

    def __init__(
        self,
        a: Array,
        b: Array,
        bias: Array | None,
        dtype: DType,
        chain: Chain,
        steps: Sequence[int],
    ) -> None:
        self._dtype = dtype
        self._tried: list[tuple[Plan, Array]] = []
        wide_bias = None if bias is None else widen(bias)
        self._untried = _outcomes(widen(a), widen(b), wide_bias, dtype, chain, steps)

    def fitting(self, result: Array) -> Iterator[Plan]:
        """The plans that give `result` in every bit, simplest first, each found when asked for.

        `result` may be only a top-left corner of the product.
        """
        wanted = bits(canonical(convert(result, self._dtype)))
        rows, columns = wanted.shape
        return (plan for plan, got in self._all() if np.array_equal(got[:rows, :columns], wanted))

    def _all(self) -> Iterator[tuple[Plan, Array]]:
        index = 0
        while True:
            if index == len(self._tried):
                if (outcome := next(self._untried, None)) is None:
                    return
                self._tried.append(outcome)
            yield self._tried[index]
            index += 1


def _outcomes(
    a: Array, b: Array, bias: Array | None, dtype: DType, chain: Chain, steps: Sequence[int]
) -> Iterator[tuple[Plan, Array]]:
    for walk in dict.fromkeys(_walks(a.shape[-1], steps)):
        runs = list(sum_runs(walk, a, b, chain))
        for join in _joins(len(runs) > 1, bias is not None, dtype in HALVES):
            plan = replace(walk, partials=join.partials, bias=join.bias)
            yield plan, bits(convert(join_runs(plan, iter(runs), bias, dtype), dtype))


def _joins(is_split: bool, has_bias: bool, is_half: bool) -> Iterator[Plan]:
    """Those that can differ in their results."""
    matters = {"last": True, "first": has_bias and is_split, "after": has_bias and is_half}
    for join in _JOINS:
        if matters[join.bias] and (join.partials == "float32" or (is_split and is_half)):
            yield join


def _walks(depth: int, steps: Sequence[int]) -> Iterator[Plan]:
    """One chain, then lanes, which are few and quick to try, then runs, and last both."""
    for step in steps:
        yield from _tiled(depth, step, 0)
    if 1 in steps:
        yield Plan(start="-0")
        yield from _in_lanes(depth)
    for step in steps:
        for chunk in _chunks(depth, (128, 64, 32, 16, 8) if step > 1 else (64, 32, 16, 8, 4, 1)):
            yield from _tiled(depth, step, chunk)
    if 1 in steps:
        yield from _in_runs_and_lanes(depth)


def _tiled(depth: int, step: int, chunk: int) -> Iterator[Plan]:
    """One plan for each place where a tile can put the short step of a run."""
    lengths = (chunk, depth % chunk) if chunk else (depth,)
    seen = set()
    for tile in _TILES:
        heads = tuple(n % tile if 0 < tile < n and n % step else 0 for n in lengths)
        if heads not in seen:
            seen.add(heads)
            yield Plan(step, chunk, tile)


def _chunks(depth: int, multiples: Sequence[int]) -> list[int]:
    """K shared evenly and rounded up to a multiple: fewest runs first, then the roundest."""
    counts = range(2, min(depth, _MOST_RUNS) + 1)
    shares = (-(-depth // (count * unit)) * unit for count, unit in product(counts, multiples))
    return [chunk for chunk in dict.fromkeys(shares) if chunk < depth]


def _in_lanes(depth: int) -> Iterator[Plan]:
    for lanes, width in product((2, 4, 8, 16, 32, 24, 64, 128, 256), (0, 1, 2, 4, 8, 64)):
        if lanes // 2 * (width or 1) < depth:
            yield Plan(lanes=lanes, width=width)
            if lanes > 2:
                yield Plan(lanes=lanes, width=width, fold=lanes)
    tiles = -(-depth // 8)
    for lanes in (*range(2, min(tiles, _MOST_DEALT_TILES)), tiles):
        yield Plan(lanes=lanes, width=8)
    for lanes, span in product((1, 8, 16, 32), (1, 16, 32)):
        if lanes * span < depth:
            yield Plan(lanes=lanes, width=int(lanes > 1), span=span)
    # Blocks of 128 threads, of which each takes one product at a time, or two.
    for blocks in (-(-depth // 128), 16, 31):
        yield Plan(lanes=128 * blocks, width=1, fold=128, totals=4)
        yield Plan(lanes=128 * blocks, width=2, span=1, fold=128, totals=4)


def _in_runs_and_lanes(depth: int) -> Iterator[Plan]:
    chunks = _chunks(depth, (1,))
    for chunk, span in product(chunks[:7], (64, 128, 256)):
        if span < chunk:
            yield Plan(chunk=chunk, span=span)
    for chunk in chunks:
        if chunk > 2:
            yield Plan(chunk=chunk, lanes=32, width=1, fold=32)
        if chunk > 64 * 16:
            yield Plan(chunk=chunk, lanes=16, width=64, fold=16)
