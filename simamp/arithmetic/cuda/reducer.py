"""Paddle's general reducer, which is behind sum, mean and the gradient of a broadcast."""

import math
from functools import lru_cache, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.cuda.trees import (
    WARP,
    Deal,
    across,
    by_skew,
    chain,
    floor2,
    groups,
    halve,
    pairs,
    up,
    widest_run,
)
from simamp.arithmetic.formats import Array, canonical, quietly

_BLOCK = 512
#: The chains that a worker keeps, and the terms of a quad.
_CHAINS = 4
#: The terms for each worker, below which a sum is not worth splitting, and above which it must be.
_FEW, _MANY = 16, 256


class Launch(NamedTuple):
    """The workers that share one output: `blocks` blocks of `height` rows of `width` lanes."""

    width: int
    height: int
    blocks: int
    #: A worker loads four neighbouring terms at once.
    quads: bool

    @property
    def workers(self) -> int:
        return self.width * self.height * self.blocks


@lru_cache(4096)
def launch(shape: tuple[int, ...], axes: tuple[int, ...], processors: int, threads: int) -> Launch:
    """How a card of `processors`, with `threads` each, shares out a sum."""
    long_axes = [axis for axis, n in enumerate(shape) if n > 1]
    merged = [
        (is_summed, math.prod(shape[axis] for axis in run))
        for is_summed, run in groupby(long_axes, axes.__contains__)
    ]
    terms = math.prod(shape[axis] for axis in axes)
    along, innermost = merged[-1] if merged else (True, 1)
    quads = along and terms > 128 and len(merged) <= 2

    # A block is wide along the innermost axis. Where that is kept, a lane takes several outputs.
    together = 1 if along else widest_run(innermost)
    outputs, limit = math.prod(shape) // terms // together, _BLOCK // together
    sides = (terms // _CHAINS if quads else terms, outputs) if along else (outputs, terms)
    wide, high = (floor2(min(side, limit)) for side in sides)
    high = min(high, limit // min(wide, WARP))
    wide = min(wide, limit // high)

    width = wide if along else 1
    if up(terms, width) < min(_FEW * high, _MANY):
        return Launch(width, 1, 1, quads)
    each = up(terms, width * high)
    busy, room = up(outputs, wide // width), processors * (threads // (wide * high))
    if each < _MANY or busy > room:
        return Launch(width, high, 1, quads)
    return Launch(width, high, blocks_for(each, up(room, busy)), quads)


def blocks_for(each: int, room: int) -> int:
    """How many blocks share a sum that would give one block's lanes `each` terms apiece."""
    return max(min(room, up(each, _FEW)), up(each, _MANY))


@quietly
def reduce_sum(
    x: Array, axes: tuple[int, ...], processors: int, threads: int, *, keepdims: bool = False
) -> Array:
    """Sum floats over `axes`, which are non-negative and sorted. `x` must not be empty."""
    plan = launch(x.shape, axes, processors, threads)
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    kept_shape = [x.shape[axis] for axis in kept]
    terms = x.transpose(*kept, *axes).reshape(*kept_shape, -1)
    if plan.quads:
        rows = terms.reshape(-1, terms.shape[-1])
        workers = by_skew(rows, _CHAINS, partial(_quad_workers, plan.workers))
    else:
        chains = min(_CHAINS, up(terms.shape[-1], plan.workers))
        workers = chain(across(Deal(chains * plan.workers).chain(terms), plan.workers))
    block = plan.width * plan.height
    if plan.blocks > 1:
        workers = Deal(block).chain(_meet(groups(workers, block), plan.width))
    shape = [1 if axis in axes else n for axis, n in enumerate(x.shape)] if keepdims else kept_shape
    return canonical(_meet(workers, plan.width).copy().reshape(shape))


def _quad_workers(workers: int, rows: Array, skew: int) -> Array:
    """Aligned quads give a term to each chain. The terms around them go to first chains."""
    head = -skew % _CHAINS
    tail = rows.shape[1] - (rows.shape[1] - head) % _CHAINS
    start = np.zeros((len(rows), workers, _CHAINS), rows.dtype)
    start[:, skew : skew + head, 0] += rows[:, :head]
    lanes = Deal(workers * _CHAINS).chain(rows[:, head:tail], start.reshape(len(rows), -1))
    chains = groups(lanes, _CHAINS)
    chains[:, : rows.shape[1] - tail, 0] += rows[:, tail:]
    return chain(chains)


def _meet(block: Array, width: int) -> Array:
    """The rows of a block fold, then its warps, and the last warp takes pairs."""
    return pairs(halve(block, min(width, WARP)))
