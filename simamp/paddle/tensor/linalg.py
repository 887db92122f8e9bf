"""Matrix products, transposes and norms."""

import math

from simamp.framework.arguments import (
    Axes,
    IntArray,
    as_dtype,
    deliver,
    integers,
)
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import layout
from simamp.ops.norms import PNorm
from simamp.paddle import _C_ops

__all__ = ["bmm", "matmul", "norm", "t", "transpose"]


matmul = method(_C_ops.matmul)


bmm = method(_C_ops.bmm)


@method
@aliased
def transpose(x: Tensor, perm: IntArray, name: str | int | None = None) -> Tensor:
    """Two integers in place of `perm` name two axes to swap."""
    if isinstance(perm, int) and isinstance(name, int):
        order = list(range(x.ndim))
        order[perm], order[name] = order[name], order[perm]
        perm = order
    return run(layout.Transpose(integers(perm)), x)


@method
def t(input: Tensor, name: str | None = None) -> Tensor:
    if input.ndim > 2:
        raise ValueError(f"Input(input) only support N-D (N<=2) tensor, but it is {input.ndim}-D.")
    return transpose(input, [1, 0]) if input.ndim == 2 else input


def _matrix_transpose(x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise ValueError(f"Tensor.ndim({x.ndim}) is required to be greater than or equal to 2.")
    return transpose(x, -2, -1)


setattr(Tensor, "T", property(lambda x: transpose(x, range(x.ndim)[::-1]) if x.ndim > 1 else x))  # noqa: B010
setattr(Tensor, "mT", property(_matrix_transpose))  # noqa: B010


@method
@aliased
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: Axes = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike = None,
    name: str | None = None,
) -> Tensor:
    axes = integers(axis)
    if p == "nuc" or (len(axes) == 2 and p != "fro"):
        sides = axes or tuple(range(x.ndim))
        return deliver(_matrix_norm(as_dtype(x, dtype), 2 if p is None else p, sides, keepdim), out)
    order = 2.0 if p in (None, "fro") else float(p)
    return deliver(run(PNorm(axes, keepdim, order), as_dtype(x, dtype)), out)


def _matrix_norm(x: Tensor, p: float | str, sides: tuple[int, ...], keepdim: bool) -> Tensor:
    if p not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf) or len(sides) != 2:
        raise ValueError(
            f"a matrix norm needs 2 axes, and p of 'fro', 'nuc', ±1, ±2 or ±inf: {p!r}."
        )
    rows, columns = (range(x.ndim)[axis] for axis in sides)
    batch = [axis for axis in range(x.ndim) if axis not in (rows, columns)]
    matrices = transpose(x, [*batch, rows, columns])
    if p in ("nuc", 2, -2):
        sizes = _C_ops.svdvals(matrices)
    else:
        sizes = _C_ops.sum(_C_ops.abs(matrices), -2 if p in (1, -1) else -1)
    combine = _C_ops.sum if isinstance(p, str) else _C_ops.max if p > 0 else _C_ops.min
    result: Tensor = combine(sizes, -1)
    return _C_ops.unsqueeze(result, sorted((rows, columns))) if keepdim else result
