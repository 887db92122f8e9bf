"""layer_norm's kernels. The width, the rows and the gradients that are wanted choose among them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.cuda.trees import (
    WARP,
    Deal,
    across,
    chain,
    floor2,
    fold,
    fold_twice,
    groups,
    pairs,
    pairs_then_chain,
    widest_run,
)
from simamp.arithmetic.formats import FLOAT32, Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA2
from simamp.kernels.cuda.lanes import full_load, guess_fusions, takes_trees
from simamp.kernels.cuda.normalization import TWO_PASS_WIDTHS
from simamp.ops.normalization import LayerNorm

_ONE_WARP_GRADIENT_WIDTHS = (256, 384, 1024)
#: Above it, the kernel for the input's gradient no longer sizes its block by the row.
_WIDEST_SMALL_ROW = 2048

Gradients = tuple[Array | None, Array | None, Array | None]


def _block(n: int) -> Deal:
    return Deal(512 if n >= 512 else WARP)


def _doubt_wide_rows(on: Arithmetic, n: int) -> None:
    """Paddle 3.3.1 has further kernels for these, and its headers do not say when it takes them."""
    if n > 1024:
        on.rests_on("guessed", "which kernel takes a wide row")


@CUDA2.forward(LayerNorm)
def layer_norm(
    op: LayerNorm, on: Arithmetic, x: Array, scale: Array | None, bias: Array | None
) -> tuple[Array, ...] | None:
    if not takes_trees(on, x):
        return None
    rows = op.rows(x)
    n = rows.shape[1]
    q = 1 / on.constant(n)
    _doubt_wide_rows(on, n)
    if n in TWO_PASS_WIDTHS and scale is not None and bias is not None:
        deal = Deal(WARP * max(n // 1024, 1), full_load(on))
        mean = pairs_then_chain(deal.chain(rows)) * q
        d = rows - mean[:, None]
        variance = pairs_then_chain(deal.fused_chain(d, d)) * q
        r = on.rsqrt(variance + op.epsilon)[:, None]
        y = on.fma(r * d, scale.reshape(-1), bias.reshape(-1))
    else:
        mean = fold_twice(_block(n).chain(rows)) * q
        variance = on.fma(fold_twice(_block(n).fused_chain(rows, rows)), q, -(mean * mean))
        variance = np.where(variance > 0, variance, 0)  # So a NaN becomes 0.
        d, r = rows - mean[:, None], on.rsqrt(variance + op.epsilon)[:, None]
        scaled = d if scale is None else scale.reshape(-1) * d
        y = scaled * r if bias is None else on.fma(scaled, r, bias.reshape(-1))
    return op.results(x.shape, y, mean, variance)


class _Rows(NamedTuple):
    """What the gradient kernels read, as matrices."""

    dy: Array
    #: The input less its mean.
    d: Array
    #: A column of the variances plus epsilon, and one of their reciprocal square roots.
    spread: Array
    r: Array
    scale: Array | None


@CUDA2.backward(LayerNorm)
def layer_norm_gradient(op: LayerNorm, on: Arithmetic, dy: Array, saved: Saved) -> Gradients | None:
    if not takes_trees(on, dy):
        return None
    spread = (saved.output(2) + op.epsilon).reshape(-1, 1)
    d = op.rows(saved.x) - saved.output(1).reshape(-1, 1)
    scale = None if saved.inputs[1] is None else saved.input(1).reshape(-1)
    rows = _Rows(op.rows(dy), d, spread, on.rsqrt(spread), scale)
    _doubt_wide_rows(on, d.shape[1])
    if len(d) == 1:
        gradients = _of_one_row(on, rows, saved.wanted)
    elif scale is None or not all(saved.wanted):
        gradients = _of_some(on, rows, saved.wanted)
    elif d.shape[1] in _ONE_WARP_GRADIENT_WIDTHS:
        gradients = _of_all_by_warps(on, rows, scale)
    else:
        gradients = _of_all_by_blocks(on, rows, scale)
    dx, dscale, dbias = (
        gradient.reshape(saved.shape(index)) if gradient is not None and is_wanted else None
        for index, (gradient, is_wanted) in enumerate(zip(gradients, saved.wanted, strict=True))
    )
    return dx, dscale, dbias


def _of_all_by_warps(on: Arithmetic, rows: _Rows, scale: Array) -> Gradients:
    """A warp takes a row. The card runs two blocks of four warps on each processor."""
    dy, n = rows.dy, rows.dy.shape[1]
    h, u, q = rows.r * rows.d, dy * scale, 1 / on.constant(n)
    row = Deal(WARP, 1 if n == 384 else full_load(on))
    total, moment = pairs(row.chain(u))[:, None], pairs(row.fused_chain(u, h))[:, None]
    dx = rows.r * on.fma(-total, q, on.fma(-(moment * q), h, u))

    def meet(warps: Array) -> Array:
        return chain(Deal(16).chain(chain(groups(warps, 4))))

    # Blocks without a row would add only zeros.
    column = Deal(4 * min(2 * on.device.hardware.processors.count, len(dy) // 4 + 1))
    return dx, meet(column.fused_chain(dy.T, h.T)), meet(column.chain(dy.T))


def _of_all_by_blocks(on: Arithmetic, rows: _Rows, scale: Array) -> Gradients:
    dy, d, r, n = rows.dy, rows.d, rows.r, rows.dy.shape[1]
    if n <= _WIDEST_SMALL_ROW:
        run = widest_run(n)
        row = Deal(WARP * min(8, floor2(n // (WARP * run))), run)
    else:
        row = Deal(4 * WARP, 4)
    u, width = dy * scale, on.constant(n)
    total, moment = (
        fold_twice(row.chain(u))[:, None],
        fold_twice(row.fused_chain(u * d, r))[:, None],
    )
    dx = on.fma(r * d, -moment, on.fma(width * dy, scale, -total)) * ((1 / width) * r)

    def meet(lanes: Array) -> Array:
        parts = fold(chain(across(groups(lanes, 16), 4)))
        return fold(chain(groups(parts, 2)))

    column = Deal(256)
    return dx, meet(column.fused_chain((dy * d).T, r.T)), meet(column.chain(dy.T))


def _of_some(on: Arithmetic, rows: _Rows, wanted: tuple[bool, ...]) -> Gradients:
    """A parameter is absent or frozen, or the input needs no gradient."""
    of_x, of_scale, of_bias = wanted
    if of_scale or of_bias:
        guess_fusions(on)
    column = _block(len(rows.dy))
    meet: Callable[[Array], Array] = fold_twice if of_scale and of_bias else pairs_then_chain
    return (
        _through_statistics(on, rows, rows.scale) if of_x else None,
        meet(column.fused_chain((rows.dy * rows.d).T, rows.r.T)) if of_scale else None,
        meet(column.chain(rows.dy.T)) if of_bias else None,
    )


def _of_one_row(on: Arithmetic, rows: _Rows, wanted: tuple[bool, ...]) -> Gradients:
    """Paddle's kernel leaves a frozen scale out of the input's gradient, which is then wrong."""
    guess_fusions(on)
    dx = _through_statistics(on, rows, rows.scale if wanted[1] else None)
    return dx, rows.dy * rows.d * rows.r, rows.dy


def _through_statistics(on: Arithmetic, rows: _Rows, scale: Array | None) -> Array:
    """Stores the direct gradient, then subtracts the mean's and the variance's from it in place."""
    d, row, n = rows.d, _block(rows.d.shape[1]), on.constant(rows.d.shape[1])
    direct = on.round((rows.dy if scale is None else rows.dy * scale) * rows.r)
    by_mean = pairs_then_chain(row.chain(direct))[:, None] / n
    slope = pairs_then_chain(row.fused_chain(direct, d))[:, None] / (n * rows.spread)
    if on.dtype == FLOAT32:
        return on.fma(d, -slope, direct - by_mean)
    return on.round(direct - on.round(by_mean)) - on.round(d * slope)
