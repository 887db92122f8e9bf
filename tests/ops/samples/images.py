"""Convolution, pooling and resizing."""

from tests.ops.samples.table import IMAGE, T3, F, M, V, misuse, row

row("conv2d", lambda p, x, w, b: F(p).conv2d(x, w, b, padding=1), IMAGE, (3, 4, 3, 3), (3,))
row(
    "conv2d in groups",
    lambda p, x, w: F(p).conv2d(x, w, None, [2, 1], [1, 0, 2, 1], [1, 2], 2),
    IMAGE,
    (4, 2, 3, 2),
)
row(
    "conv2d, channels last",
    lambda p, x, w, b: F(p).conv2d(x, w, b, 2, "SAME", data_format="NHWC"),
    IMAGE,
    (2, 5, 3, 3),
    (2,),
)
row("depthwise", lambda p, x, w: F(p).conv2d(x, w, groups=4), IMAGE, (8, 1, 3, 3))
row(
    "conv2d_transpose",
    lambda p, x, w, b: F(p).conv2d_transpose(x, w, b, 2, 1, 1, groups=2),
    (1, 4, 3, 3),
    (4, 2, 3, 2),
    V,
)
row(
    "depthwise transpose",
    lambda p, x, w: F(p).conv2d_transpose(x, w, groups=2),
    (1, 2, 3, 3),
    (2, 1, 2, 2),
)
row(
    "max_pool2d",
    lambda p, x: (F(p).max_pool2d(x, 3, 2, 1), F(p).max_pool2d(x, 2, ceil_mode=True)),
    IMAGE,
)
row(
    "a window that overhangs",
    lambda p, x: (F(p).max_pool2d(x[..., :2], 3, 2), F(p).avg_pool2d(x[..., :2], 3, 2)),
    IMAGE,
)
row(
    "avg_pool2d",
    lambda p, x: (F(p).avg_pool2d(x, 3, 2, 1), F(p).avg_pool2d(x, 3, 2, 1, True, False)),
    IMAGE,
)
row(
    "adaptive pooling",
    lambda p, x: (F(p).adaptive_avg_pool2d(x, [4, 2]), F(p).adaptive_avg_pool1d(x[0], 3)),
    IMAGE,
)
for _mode in ["nearest", "bilinear", "bicubic"]:
    row(
        _mode,
        lambda p, x, mode=_mode: (
            F(p).interpolate(x, [5, 3], mode=mode),
            F(p).interpolate(x, None, 2, mode),
        ),
        (1, 2, 3, 4),
    )
row(
    "corners aligned",
    lambda p, x: F(p).interpolate(x, [5, 7], mode="bilinear", align_corners=True),
    (1, 2, 3, 4),
)
row("linear resize", lambda p, x: F(p).interpolate(x, [7], mode="linear", data_format="NCW"), T3)
row(
    "trilinear resize",
    lambda p, x: F(p).interpolate(x, [3, 4, 2], mode="trilinear", data_format="NCDHW"),
    (1, 2, 2, 3, 4),
)

misuse("conv2d of other channels", lambda p, x, w: F(p).conv2d(x, w), IMAGE, (2, 3, 3, 3))
misuse("conv2d of a flat input", lambda p, x, w: F(p).conv2d(x, w), T3, (2, 3, 1, 1))
misuse(
    "conv2d_transpose of other channels",
    lambda p, *xs: F(p).conv2d_transpose(*xs),
    IMAGE,
    (3, 2, 3, 3),
)
misuse("pool a flat input", lambda p, x: F(p).max_pool2d(x, 2), M)
misuse("resize to no size", lambda p, x: F(p).interpolate(x), IMAGE)
