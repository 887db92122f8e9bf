"""Means, and the older reducer that sums a whole tensor."""

import math

import numpy as np

from simamp.arithmetic.cuda.reducer import blocks_for
from simamp.arithmetic.cuda.trees import (
    Deal,
    chain,
    floor2,
    fold_then_pairs,
    groups,
    pairs_then_chain,
    up,
)
from simamp.arithmetic.formats import FLOAT32, FLOATS, Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved
from simamp.kernels.cuda.families import CUDA1, CUDA2
from simamp.kernels.cuda.lanes import takes_trees
from simamp.ops.binary import SUBTRACT
from simamp.ops.norms import SquaredL2Norm
from simamp.ops.reductions import Mean, MeanAll, Sum

_TILE_TURNS, _TILE_LANES = 16, 256
_TILE = _TILE_TURNS * _TILE_LANES
#: Of a lane's first two products, the compiler rounds the second and fuses the first.
_FULL_TILE_ORDER = (1, 0, *range(2, _TILE_TURNS))
#: The library launches at most this many times the blocks that the card holds at once.
_WAVES = 5

CUDA2.confirm("forward", Sum)
CUDA2.confirm("backward", Sum, MeanAll)


@CUDA1.forward(Mean)
def mean(op: Mean, on: Arithmetic, x: Array) -> Array | None:
    """Multiplies by the reciprocal of the count."""
    if x.dtype not in FLOATS:
        return None
    return Sum(op.axes, op.keepdims).forward(on, x) * (1 / on.constant(op.count(x.shape)))


@CUDA2.backward(Mean)
@CUDA1.backward(Mean)
def mean_gradient(op: Mean, on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return op.spread(dy * (1 / on.constant(op.count(saved.shape()))), saved.shape())


@CUDA1.forward(MeanAll)
def mean_all(op: MeanAll, on: Arithmetic, x: Array) -> Array | None:
    """The float32 kernel scales each term, and not the sum."""
    if on.dtype != FLOAT32 or not x.size:
        return None
    return Sum(op.axes, op.keepdims).forward(on, x * (1 / on.constant(x.size)))


@CUDA2.forward(Mean)
def reducer_mean(op: Mean, on: Arithmetic, x: Array) -> Array | None:
    """Its factor is the ratio of the two tensors' sizes."""
    if x.dtype not in FLOATS or not x.size:
        return None
    totals = Sum(op.axes, op.keepdims).forward(on, x)
    return totals * (on.constant(totals.size) / on.constant(x.size))


@CUDA2.forward(MeanAll)
def whole_mean(op: MeanAll, on: Arithmetic, x: Array) -> Array | None:
    if not takes_trees(on, x):
        return None
    if on.dtype == FLOAT32:
        total = _sum_of_products(on, x, on.constant(1 / x.size))
    else:
        total = _sum_of_halves(on, x) / on.constant(x.size)
    return total.reshape(op.infer(x).shape)


@CUDA2.forward(SquaredL2Norm)
def squared_l2_norm(op: SquaredL2Norm, on: Arithmetic, x: Array) -> Array | None:
    if not takes_trees(on, x):
        return None
    if on.dtype == FLOAT32:
        return _sum_of_products(on, x, None).reshape(1)
    return _sum_of_halves(on, on.round(x * x)).reshape(1)


@CUDA2.backward(type(SUBTRACT))
def note_broadcast_subtrahend(op: Op, on: Arithmetic, dy: Array, saved: Saved) -> None:
    """Paddle's headers give its gradient to the older reducer. The general one stands in."""
    if saved.wanted[1] and math.prod(saved.shape(1)) != dy.size:
        on.rests_on("assumed", "the order of its sums")


def _sum_of_halves(on: Arithmetic, x: Array) -> Array:
    card, lanes = on.device.hardware.processors, floor2(min(x.size, 128))
    blocks = blocks_for(up(x.size, lanes), card.count * card.threads // lanes)
    return chain(fold_then_pairs(groups(Deal(blocks * lanes).chain(x.reshape(-1)), lanes)))


def _sum_of_products(on: Arithmetic, x: Array, factor: Array | None) -> Array:
    """Of `x * factor`, or of squares. The CUB library gives each tile of float32 to a block."""
    card, deal = on.device.hardware.processors, Deal(_TILE_LANES)
    if up(x.size, _TILE) > _WAVES * card.count * (card.threads // _TILE_LANES):
        on.rests_on("guessed", "how blocks share the tiles of a long sum")
    full, rest = np.split(x.reshape(-1), [x.size - x.size % _TILE])
    full = full.reshape(-1, _TILE_TURNS, _TILE_LANES).take(_FULL_TILE_ORDER, 1).reshape(-1, _TILE)
    lanes = [
        deal.fused_chain(terms, terms if factor is None else factor)
        for terms in (full, rest[None])
        if terms.size
    ]
    tiles = pairs_then_chain(np.concatenate(lanes))
    return tiles if tiles.size == 1 else pairs_then_chain(deal.chain(tiles))
