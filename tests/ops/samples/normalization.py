"""Normalization."""

from tests.ops.samples.table import IMAGE, NO_CPU_KERNEL, T3, F, V, misuse, row


def batch_norm(p, x, scale, bias, training):
    wide = "float64" if x.dtype == p.float64 else "float32"
    mean, variance = p.full([4], 0.25, wide), p.full([4], 1.5, wide)
    return F(p).batch_norm(x, mean, variance, scale.astype(wide), bias.astype(wide), training)


row("batch_norm", lambda p, *xs: batch_norm(p, *xs, True), (2, 4, 3, 2), V, V)
row("batch_norm at inference", lambda p, *xs: batch_norm(p, *xs, False), (2, 4, 3, 2), V, V)
row(
    "layer_norm",
    lambda p, x, g, b: (F(p).layer_norm(x, 4, g, b), F(p).layer_norm(x, [3, 4])),
    T3,
    V,
    V,
)
row("group_norm", lambda p, x, g, b: F(p).group_norm(x, 2, weight=g, bias=b), (2, 4, 3, 2), V, V)
row("instance_norm", lambda p, x, g, b: F(p).instance_norm(x, weight=g, bias=b), (2, 4, 3, 2), V, V)
row("unit norm", lambda p, x: p._C_ops.norm(x, 1, 1e-12, False)[0], T3)
row(
    "rms_norm",
    lambda p, x, g: p.incubate.nn.functional.fused_rms_norm_ext(x, g)[0],
    T3,
    V,
    **NO_CPU_KERNEL,
)
row("plain rms_norm", lambda p, x, g: F(p).rms_norm(x, [4], g)[0], T3, V, **NO_CPU_KERNEL)

misuse("batch_norm of other channels", lambda p, *xs: batch_norm(p, *xs, True), IMAGE, (3,), (3,))
misuse("layer_norm of another width", lambda p, x: F(p).layer_norm(x, 3), T3)
misuse("layer_norm with an unfit scale", lambda p, x, g: F(p).layer_norm(x, 4, g), T3, (3,))
misuse("group_norm in uneven groups", lambda p, x: F(p).group_norm(x, 3), IMAGE)
