"""The kernels behind `F.rms_norm`, as their source reads."""

from simamp.arithmetic.cuda.trees import WARP, Deal, floor2, fold, fold_twice
from simamp.arithmetic.formats import HALVES, Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA2
from simamp.kernels.cuda.lanes import guess_fusions, takes_trees
from simamp.ops.normalization import PlainRmsNorm

#: With more rows, the scale's gradient may be summed in two kernels.
_MOST_ROWS = 1 << 16


def _row(on: Arithmetic, rows: Array) -> Deal:
    """A few long rows of a half type are loaded eight at a time."""
    count, n = rows.shape
    by_eights = on.dtype in HALVES and n % 8 == 0 and count <= min(1024, n // 32)
    return Deal(4 * WARP, 8 if by_eights else 4)


@CUDA2.forward(PlainRmsNorm)
def rms_norm(op: PlainRmsNorm, on: Arithmetic, x: Array, scale: Array) -> tuple[Array, ...] | None:
    """Widths that four does not divide have another kernel."""
    if not takes_trees(on, x) or x.shape[-1] % 4:
        return None
    guess_fusions(on)
    rows = x.reshape(-1, x.shape[-1])
    squares = fold_twice(_row(on, rows).fused_chain(rows, rows)).reshape(x.shape[:-1])
    r = on.rsqrt(squares / on.constant(x.shape[-1]) + op.epsilon)
    return scale * (r[..., None] * x), r


@CUDA2.backward(PlainRmsNorm)
def rms_norm_gradient(
    op: PlainRmsNorm, on: Arithmetic, dy: Array, saved: Saved
) -> tuple[Array, Array] | None:
    if not takes_trees(on, dy) or dy.size > _MOST_ROWS * dy.shape[-1]:
        return None
    guess_fusions(on)
    n, scale = on.constant(dy.shape[-1]), saved.input(1).reshape(-1)
    x, r, dy = (
        saved.x.reshape(-1, scale.size),
        saved.output(1).reshape(-1, 1),
        dy.reshape(-1, scale.size),
    )
    moment = fold_twice(_row(on, x).fused_chain(dy * scale * x, r))[:, None]
    dx = on.fma(n * scale, dy, -(x * r * moment)) * ((1 / n) * r)
    column = Deal(1) if len(x) < 64 else Deal(min(floor2(len(x) // 8), WARP), 8)
    dscale = fold(column.fused_chain((dy * x).T, r.T))
    return dx.reshape(saved.shape()), dscale.reshape(saved.shape(1))
