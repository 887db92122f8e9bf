"""Paddle's own kernels for softmax and cross entropy. Rows of middling length go to cuDNN."""

import math

import numpy as np

from simamp.arithmetic.cuda.trees import (
    WARP,
    Deal,
    by_skew,
    ceil2,
    fold,
    fold_then_pairs,
    fold_twice,
    widest_run,
)
from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA1, CUDA2
from simamp.kernels.cuda.lanes import full_load, takes_trees
from simamp.ops.softmax import AlongAxis, CrossEntropy, LogSoftmax, Softmax

#: The most that one warp takes, in softmax and in cross entropy.
_LONGEST_ROW = 512
_MOST_CLASSES = 320
#: From this length on, the forward pass leaves cuDNN again and gives each row a block.
_BLOCK_ROW = 100_000
_BLOCK = 1024


@CUDA1.forward(Softmax)
def warp_softmax(op: Softmax, on: Arithmetic, x: Array) -> Array | None:
    """Multiplies by the reciprocal of the sum."""
    if op.axes(x) != (x.ndim - 1,) or x.shape[-1] > _LONGEST_ROW:
        return None
    e = op.exponentials(on, x)
    return e * (1 / op.total(on, e))


@CUDA2.forward(Softmax)
def softmax(op: Softmax, on: Arithmetic, x: Array) -> Array | None:
    if not _has_forward_kernel(op, on, x):
        return None
    e = op.exponentials(on, x)
    total = _total(op, on, e)
    is_one_warp = _inner(op, x) == 1 and x.shape[op.axis] <= _LONGEST_ROW
    return e * (1 / total) if is_one_warp else e / total


@CUDA2.forward(LogSoftmax)
def log_softmax(op: LogSoftmax, on: Arithmetic, x: Array) -> Array | None:
    if not _has_forward_kernel(op, on, x):
        return None
    d = op.shifted(x)
    return d - on.log(_total(op, on, on.exp(d)))


@CUDA2.backward(Softmax)
def softmax_gradient(op: Softmax, on: Arithmetic, dy: Array, saved: Saved) -> Array | None:
    if not takes_trees(on, dy) or (deal := _deal(op, dy)) is None:
        return None
    y = saved.y
    lanes = deal.fused_chain(_turned(op, dy), _turned(op, y))
    return y * (dy - _turned(op, fold(lanes)[..., None]))


@CUDA2.backward(LogSoftmax)
def log_softmax_gradient(op: LogSoftmax, on: Arithmetic, dy: Array, saved: Saved) -> Array | None:
    if not takes_trees(on, dy) or _deal(op, dy) is None:
        return None
    return on.fma(on.exp(saved.y), -_total(op, on, dy), dy)


@CUDA2.forward(CrossEntropy)
def cross_entropy(
    op: CrossEntropy, on: Arithmetic, x: Array, label: Array
) -> tuple[Array, Array] | None:
    if not (op.use_softmax and takes_trees(on, x) and _inner(op, x) == 1):
        return None
    classes = x.shape[op.axis]
    if op.soft_labels and classes > _MOST_CLASSES:
        return None
    d, warp = op.shifted(x).reshape(-1, classes), Deal(min(ceil2(classes), WARP))
    e = on.exp(d)
    total = fold(warp.chain(e)) if classes <= _MOST_CLASSES else fold_then_pairs(_block(on, e))
    logs = d - on.log(total)[:, None]
    if op.soft_labels:
        loss = fold(warp.fused_chain(-logs, label.reshape(d.shape)))
    else:
        loss = op.hard_loss(logs.reshape(x.shape), label)
    return loss.reshape(*x.shape[: op.axis], 1, *x.shape[op.axis :][1:]), on.exp(logs).reshape(
        x.shape
    )


@CUDA2.backward(CrossEntropy)
def cross_entropy_gradient(
    op: CrossEntropy, on: Arithmetic, dy: Array, saved: Saved
) -> Array | None:
    """From logits, the formula is the kernel."""
    return op.backward(on, dy, saved) if op.use_softmax else None


def _inner(op: AlongAxis, x: Array) -> int:
    """The elements after the axis."""
    return math.prod(x.shape[op.axis :][1:])


def _turned(op: AlongAxis, x: Array) -> Array:
    return x.swapaxes(op.axis, -1)


def _deal(op: AlongAxis, x: Array) -> Deal | None:
    """None for a last axis that is too long for one warp."""
    n, inner = x.shape[op.axis], _inner(op, x)
    if inner > 1:
        return Deal(min(ceil2(n), _BLOCK // min(ceil2(inner), WARP)))
    return Deal(min(ceil2(n), WARP), widest_run(n)) if n <= _LONGEST_ROW else None


def _has_forward_kernel(op: AlongAxis, on: Arithmetic, x: Array) -> bool:
    return takes_trees(on, x) and (_deal(op, x) is not None or x.shape[op.axis] >= _BLOCK_ROW)


def _total(op: AlongAxis, on: Arithmetic, x: Array) -> Array:
    deal, rows = _deal(op, x), _turned(op, x)
    if deal is None:
        totals = fold_twice(_block(on, rows.reshape(-1, rows.shape[-1])))
    else:
        totals = fold(deal.chain(rows))
    return _turned(op, totals.reshape(*rows.shape[:-1], 1))


def _block(on: Arithmetic, rows: Array) -> Array:
    """The lanes of a block for each long row. Only full rounds of aligned loads come in runs."""
    run = full_load(on)
    count = max(ceil2(min(rows.shape[1] // run, _BLOCK) // 2), WARP)

    def lanes_of(rows: Array, skew: int) -> Array:
        head = count - skew if skew else 0
        tail = rows.shape[1] - (rows.shape[1] - head) % (count * run)
        lanes = np.zeros_like(rows, shape=(len(rows), count))
        lanes[:, skew : skew + head] += rows[:, :head]
        return Deal(count).chain(rows[:, tail:], Deal(count, run).chain(rows[:, head:tail], lanes))

    return by_skew(rows, run, lanes_of)
