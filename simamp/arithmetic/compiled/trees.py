"""The chains and trees of `cuda.trees`, each in one pass along memory."""

from typing import Any

import numpy as np

from simamp.arithmetic.blocks import unrepeated
from simamp.arithmetic.compiled.tools import fma, frozen, inlined, kernel
from simamp.arithmetic.formats import Array

_TOGETHER = 16


@inlined
def _step(x: Any, y: Any, sums: Any) -> None:
    """Each lane takes one term. Two loops, so that both are vectorized."""
    if y.size == 1:
        for lane in range(x.size):
            sums[lane] = fma(x[lane], y[0], sums[lane])
    else:
        for lane in range(x.size):
            sums[lane] = fma(x[lane], y[lane], sums[lane])


@inlined
def _two_steps(x: Any, y: Any, sums: Any) -> None:
    """Each lane takes two neighbours."""
    if y.size == 1:
        for lane in range(x.size // 2):
            sums[lane] = fma(x[2 * lane + 1], y[0], fma(x[2 * lane], y[0], sums[lane]))
    else:
        for lane in range(x.size // 2):
            first = fma(x[2 * lane], y[2 * lane], sums[lane])
            sums[lane] = fma(x[2 * lane + 1], y[2 * lane + 1], first)


@kernel
def _deal_rows(a: Array, b: Array, totals: Array, run: int) -> None:
    for row in range(len(a)):
        _step(a[row], b[row % len(b)], totals[row // run % len(totals)])


@kernel
def _deal_columns(a: Array, b: Array, totals: Array, run: int) -> None:
    lanes, stride = totals.shape[1], np.uint64(b.shape[1] > 1)
    for row in range(len(a)):
        x, y, sums = a[row], b[row % len(b)], totals[row]
        for first in range(0, x.size, lanes * run):
            turn = slice(first, first + lanes * run)
            if run == 1:
                _step(x[turn], y[turn] if stride else y, sums)
                continue
            if run == 2 and x.size % 2 == 0:
                _two_steps(x[turn], y[turn] if stride else y, sums)
                continue
            for start in range(first, min(first + run, x.size)):
                for lane, at in enumerate(range(start, min(first + lanes * run, x.size), run)):
                    i = np.uint64(at)
                    sums[lane] = fma(x[i], y[i * stride], sums[lane])


def fused_chains(a: Array, b: Array, start: Array, run: int) -> Array:
    """Of operands of one shape. It may write to `start`."""
    n, lanes = a.shape[-1], start.shape[-1]
    a, b, totals = a.reshape(-1, n), b.reshape(-1, n), start.reshape(-1, lanes)
    deals_rows = len(a) > 1 and abs(a.strides[0]) < abs(a.strides[1])
    if deals_rows:
        a, b, totals = a.T, b.T, totals.T
    b = unrepeated(b)
    totals = np.ascontiguousarray(totals)
    (_deal_rows if deals_rows else _deal_columns)(frozen(a), frozen(b), totals, run)
    return (totals.T if deals_rows else totals).reshape(start.shape)


@kernel
def _trees(x: Array, of_neighbours: bool, totals: Array) -> None:
    """Some rows side by side, since the levels of one tree are too short to vectorize."""
    sums = np.zeros((x.shape[1], _TOGETHER), np.float32)
    for first in range(0, len(x), _TOGETHER):
        rows = x[first : first + _TOGETHER]
        count = x.shape[1] // 2
        step, gap = (2, 1) if of_neighbours else (1, count)
        for row in range(len(rows)):
            for i in range(count):
                sums[i, row] = rows[row, np.uint64(step * i)] + rows[row, np.uint64(step * i + gap)]
        while count := count // 2:
            gap = 1 if of_neighbours else count
            for i in range(count):
                left, right = np.uint64(step * i), np.uint64(step * i + gap)
                for row in range(_TOGETHER):
                    sums[i, row] = sums[left, row] + sums[right, row]
        for row in range(len(rows)):
            totals[first + row] = sums[0, row]


def tree(x: Array, of_neighbours: bool) -> Array:
    """The last axis is a power of two, and at least 2."""
    totals = np.empty(x.shape[:-1], np.float32)
    _trees(frozen(x.reshape(-1, x.shape[-1])), of_neighbours, totals.reshape(-1))
    return totals
