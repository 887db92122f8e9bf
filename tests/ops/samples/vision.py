"""Volumes, pooling with masks, patches, and reading between pixels."""

from tests.ops.samples.table import (
    BY_VALUE,
    IMAGE,
    NO_CPU_KERNEL,
    POSITIVE,
    RANDOM,
    T3,
    F,
    ints,
    misuse,
    row,
)

VOLUME, SMALL = (1, 2, 3, 4, 5), (2, 2, 3, 4)

row(
    "conv1d",
    lambda p, x, w: (F(p).conv1d(x, w, None, 2, 1), F(p).conv1d_transpose(x, w, stride=2)),
    T3,
    (3, 3, 2),
)
row(
    "conv3d",
    lambda p, x, w: (
        F(p).conv3d(x, w, None, [1, 2, 1], [1, 0, 0, 1, 1, 1], [1, 1, 2], 2),
        F(p).conv3d_transpose(x, w, None, [1, 2, 1], [0, 1, 1], [0, 1, 0]),
    ),
    VOLUME,
    (2, 1, 2, 2, 2),
)
row(
    "depthwise with a bias",
    lambda p, x, w, b: (
        p._C_ops.depthwise_conv2d_bias(x[:, :, 0], w[:, :, 0], b, 1, 1, "EXPLICIT", 2, 1, "NCHW"),
        p._C_ops.depthwise_conv3d_bias(x, w, b, 2, 0, "SAME", 2, 1, "NCDHW"),
    ),
    VOLUME,
    (4, 1, 2, 2, 2),
    (4,),
    **NO_CPU_KERNEL,
)
row(
    "deformable convolution",
    lambda p, x, offset, w, mask: (
        p.vision.ops.deform_conv2d(x, offset, w, None, [2, 1], [1, 0], [1, 2], 2, 2, mask),
        p.vision.ops.deform_conv2d(x, offset, w, None, [2, 1], [1, 0], [1, 2], 2, 2),
    ),
    (2, 4, 3, 4),
    (2, 16, 2, 2),
    (2, 2, 2, 2),
    (2, 8, 2, 2),
)
row(
    "pool3d",
    lambda p, x: (
        F(p).max_pool3d(x, 2, ceil_mode=True),
        F(p).avg_pool3d(x, [2, 3, 2], 2, 1),
        F(p).interpolate(x, [2, 3, 2], mode="area"),
    ),
    VOLUME,
)
row(
    "pooling with masks",
    lambda p, x: (
        *F(p).max_pool2d(x[0], 3, 2, 1, True, True),
        *F(p).adaptive_max_pool3d(x, [2, 3, 2], True),
    ),
    VOLUME,
)
row(
    "unpooling",
    lambda p, x: (
        F(p).max_unpool2d(*F(p).max_pool2d(x[0], 2, return_mask=True), 2, output_size=[4, 5]),
        F(p).max_unpool3d(*F(p).max_pool3d(x, 2, return_mask=True), 2, output_size=[3, 4, 5]),
    ),
    VOLUME,
)
row(
    "fractional pooling",
    lambda p, x: (
        *F(p).fractional_max_pool2d(x[0], [3, 2], None, 0.3, True),
        *F(p).fractional_max_pool3d(x, [2, 2, 3], 2, 0.7, True),
    ),
    VOLUME,
)
row("lp_pool2d", lambda p, x: F(p).lp_pool2d(x, 2.5, [2, 3], 2, 1), SMALL, between=POSITIVE)
row(
    "antialiased resize",
    lambda p, x: (
        F(p).interpolate(x, [4, 2], mode="bilinear", antialias=True),
        F(p).interpolate(x, None, [0.5, 1.4], "bicubic", antialias=True),
    ),
    (1, 2, 6, 5),
)
row(
    "recomputed scale",
    lambda p, x: F(p).interpolate(x, None, 1.7, "bilinear", recompute_scale_factor=True),
    SMALL,
)
row(
    "resize to one row", lambda p, x: F(p).interpolate(x, None, 0.5, "bilinear", False, True), SMALL
)
row(
    "grid_sample",
    lambda p, x, grid: [
        F(p).grid_sample(x, grid, mode, padding, corners)
        for mode, padding, corners in [
            ("bilinear", "zeros", False),
            ("bilinear", "border", True),
            ("bilinear", "reflection", False),
            ("nearest", "reflection", True),
        ]
    ],
    SMALL,
    (2, 3, 3, 2),
    between=(-1.5, 1.5),
)
row(
    "grid_sample in a volume",
    lambda p, *xs: F(p).grid_sample(*xs),
    VOLUME,
    (1, 2, 2, 3, 3),
    between=(-1.2, 1.2),
)
row(
    "affine_grid",
    lambda p, flat, deep: (
        F(p).affine_grid(flat, [2, 1, 3, 4], False),
        F(p).affine_grid(deep, [1, 1, 2, 3, 2]),
    ),
    (2, 2, 3),
    (1, 3, 4),
)
row("unfold", lambda p, x: F(p).unfold(x, [2, 2], [1, 2], [1, 0, 0, 1], [2, 1]), SMALL)
row("fold", lambda p, x: p._C_ops.fold(x, [3, 4], [2, 2], [1, 2], [0, 1, 0, 1], [1, 1]), (2, 8, 6))
row(
    "shuffles",
    lambda p, x: (
        F(p).pixel_shuffle(x, 2),
        F(p).pixel_unshuffle(x, 2, "NHWC"),
        F(p).channel_shuffle(x, 2),
        F(p).temporal_shift(x, 2, 0.3),
    ),
    (2, 8, 2, 3),
)
row(
    "class_center_sample",
    lambda p: F(p).class_center_sample(ints(p, [7, 2, 7, 4]), 9, 5),
    **RANDOM | BY_VALUE,
)

misuse("conv3d of other channels", lambda p, x, w: F(p).conv3d(x, w), VOLUME, (2, 3, 1, 1, 1))
misuse("grid_sample with another batch", lambda p, *xs: F(p).grid_sample(*xs), SMALL, (3, 2, 2, 2))
misuse("affine_grid of a square", lambda p, x: F(p).affine_grid(x, [2, 1, 3, 3]), (2, 2, 2))
misuse("unfold with a large kernel", lambda p, x: F(p).unfold(x, 7), IMAGE)
misuse("fold unevenly", lambda p, x: F(p).fold(x, [4, 5], 2, 1, [1, 0, 0, 0]), (1, 8, 16))
misuse("fold too few windows", lambda p, x: F(p).fold(x, 4, 2), (1, 4, 5))
misuse("pixel_shuffle of odd channels", lambda p, x: F(p).pixel_shuffle(x, 3), IMAGE)
misuse("temporal_shift of broken clips", lambda p, x: F(p).temporal_shift(x, 3), IMAGE)
misuse("too many fractional windows", lambda p, x: F(p).fractional_max_pool2d(x, 5, 3), IMAGE)
misuse(
    "unpool outside the image",
    lambda p, x: F(p).max_unpool2d(x, p.full(x.shape, 99, "int32"), 2),
    SMALL,
)
misuse(
    "deformable convolution with few offsets",
    lambda p, *xs: p.vision.ops.deform_conv2d(*xs),
    SMALL,
    (2, 4, 2, 3),
    (1, 2, 2, 2),
)
