"""Convolution, pooling, resizing and detection."""

import math

import numpy as np

from tests.paddle.c_ops_calls.notation import (
    CUBE,
    FOUR,
    HERE,
    IMAGE,
    Call,
    Given,
    floats,
    integers,
    tensor,
)

_PADDINGS = [([1, 2], "EXPLICIT"), ([1, 0, 2, 1], "EXPLICIT"), ([1, 1], "VALID"), ([0, 0], "SAME")]


def resized(mode, x, *, tensors=(None, None, None), size=(-1, -1, -1), scale=(), layout="NCHW"):
    alignments = [(False, 1)] if mode == "nearest" else [(False, 0), (False, 1), (True, 0)]
    return [
        Call(f"{mode}_interp", x, *tensors, layout, *size, list(scale), mode, *alignment)
        for alignment in alignments
    ]


IMAGES = [
    *[Call("conv2d", IMAGE, floats(6, 2, 3, 2), [2, 1], *p, [1, 2], 2, "NCHW") for p in _PADDINGS],
    Call("conv2d", IMAGE, floats(2, 6, 2, 2), [1, 1], [0, 0], "EXPLICIT", [1, 1], 1, "NHWC"),
    Call(
        "depthwise_conv2d", IMAGE, floats(8, 1, 2, 2), [1, 2], [1, 0], "EXPLICIT", 4, [2, 1], "NCHW"
    ),
    *[
        Call(
            "conv2d_transpose",
            IMAGE,
            floats(4, 3, 3, 3),
            [2, 2],
            widths,
            *more,
            algorithm,
            2,
            [1, 1],
            "NCHW",
        )
        for widths, algorithm in _PADDINGS
        for more in (([], []), ([1, 0], []))
    ],
    Call(
        "conv2d_transpose",
        IMAGE,
        floats(4, 1, 2, 2),
        [2, 2],
        [0, 0],
        [],
        [11, 12],
        "EXPLICIT",
        1,
        [1, 1],
        "NCHW",
    ),
    Call(
        "depthwise_conv2d_transpose",
        IMAGE,
        floats(4, 1, 2, 2),
        [2, 1],
        [0, 0],
        [],
        [],
        "EXPLICIT",
        4,
        [1, 2],
        "NCHW",
    ),
    *[
        Call(
            "pool2d",
            IMAGE,
            [3, 3],
            [2, 2],
            widths,
            ceil,
            not ceil,
            "NCHW",
            kind,
            False,
            False,
            algorithm,
        )
        for kind in ("max", "avg")
        for ceil in (False, True)
        for widths, algorithm in (([1, 1], "EXPLICIT"), *_PADDINGS[2:])
    ],
    *[
        Call(
            "pool2d",
            IMAGE,
            [3, 2],
            [1, 1],
            [0, 0],
            False,
            True,
            "NHWC",
            kind,
            whole,
            not whole,
            "EXPLICIT",
        )
        # The CPU wheel ignores `adaptive` for a maximum, which is a fault that we do not copy.
        for kind, whole in (("max", True), ("avg", True), ("avg", False))
    ],
    *resized("nearest", IMAGE, scale=[2.0, 1.5]),
    *resized("nearest", IMAGE, tensors=(None, None, tensor([2]))),
    *resized("nearest", IMAGE, tensors=(integers([3, 7], "int32"), None, None), layout="NHWC"),
    *resized("linear", CUBE, size=(-1, -1, 7)),
    *resized("bilinear", IMAGE, size=(-1, 7, 4)),
    *resized(
        "bilinear", IMAGE, tensors=(None, [integers([3], "int32"), integers([8], "int32")], None)
    ),
    *resized("bicubic", IMAGE, scale=[2.0, 2.0]),
    *resized("trilinear", floats(1, 2, 2, 3, 4), size=(3, 4, 5)),
]


_VOLUME, _FILTERS = floats(1, 2, 3, 4, 4), floats(2, 1, 2, 2, 2)
_ONES, _ZEROS = [1, 1, 1], [0, 0, 0]
_PLACES = integers([[[[[3, 0], [5, 6]]]]], "int32")
VISION = [
    Call("conv3d", _VOLUME, _FILTERS, [1, 2, 1], _ZEROS, "SAME", 2, _ONES, "NCDHW"),
    Call(
        "conv3d_transpose",
        _VOLUME,
        _FILTERS,
        [2, 1, 2],
        _ONES,
        [],
        [5, 3, 6],
        "EXPLICIT",
        1,
        _ONES,
        "NCHW",
    ),
    Call("depthwise_conv2d_bias", IMAGE, floats(4, 1, 2, 2), FOUR, groups=4, compare="nothing"),
    Call("depthwise_conv3d_bias", _VOLUME, _FILTERS, None, groups=2, compare="nothing"),
    Call(
        "deformable_conv",
        IMAGE,
        floats(2, 8, 4, 5),
        floats(3, 4, 2, 2),
        None,
        [1, 1],
        [0, 0],
        [1, 1],
        1,
        1,
        1,
    ),
    Call(
        "pool3d",
        _VOLUME,
        [2, 2, 2],
        _ONES,
        _ONES,
        False,
        False,
        "NDHWC",
        "avg",
        False,
        False,
        "EXPLICIT",
    ),
    Call(
        "lp_pool2d",
        IMAGE,
        [2, 2],
        [2, 2],
        [0, 0],
        True,
        True,
        "NHWC",
        "lp",
        False,
        False,
        "EXPLICIT",
        2.0,
    ),
    Call("max_pool2d_with_index", IMAGE, [2, 2], [1, 1], [0, 0], True, False, False),
    Call("max_pool3d_with_index", _VOLUME, [2, 3, 3], [2, 2, 2], _ONES, False, False, True),
    Call("fractional_max_pool2d", IMAGE, [3, 3], [2, 2], 0.6, True),
    Call("fractional_max_pool3d", _VOLUME, [2, 3, 3], _ZEROS, 0.9, True),
    Call(
        "unpool",
        floats(1, 1, 2, 2),
        Given(_PLACES.array[0]),
        [2, 2],
        [2, 2],
        [0, 0],
        [4, 4],
        "NCHW",
    ),
    Call("unpool3d", floats(1, 1, 1, 2, 2), _PLACES, [2] * 3, [2] * 3, _ZEROS, [2, 4, 4], "NCDHW"),
    Call("interp_antialias", IMAGE, None, None, None, "NHWC", -1, 3, 2, [], "bicubic", True, 0),
    Call("grid_sample", input=IMAGE, grid=floats(2, 3, 3, 2), padding_mode="reflection"),
    Call(
        "lp_pool2d",
        IMAGE,
        [2, 2],
        [2, 2],
        [0, 0],
        False,
        True,
        "NCHW",
        "lp",
        False,
        False,
        "EXPLICIT",
        math.inf,
    ),
    Call("read_file", __file__, np.dtype("uint8"), HERE),
    Call("affine_grid", floats(1, 2, 3), [1, 1, 2, 3], True),
    Call("unfold", IMAGE, [2, 3], [2, 1], [0, 1, 1, 0], [1, 2]),
    Call("fold", floats(1, 4, 6), [3, 4], [2, 2], [1, 1], [0, 0, 0, 0], [1, 1]),
    Call("pixel_shuffle", floats(1, 2, 3, 8), 2, "NHWC"),
    Call("pixel_unshuffle", floats(1, 2, 4, 2), 2, "NCHW"),
    Call("channel_shuffle", IMAGE, 2, "NHWC"),
    Call("temporal_shift", IMAGE, 2, 0.2, "NHWC"),
    Call("class_center_sample", integers([7, 2, 7, 4]), 9, 2, 0, 0, 1, False, 0),
]


_BOXES = tensor([[0, 1, 4, 4], [1, 1, 4, 5], [3, 0, 9, 7]])
_BATCH, _SCORES = Given(_BOXES.array[None]), floats(1, 2, 3, low=0, high=1)
_SHARES, _TOP = integers([2, 1], "int32"), ("nms_top_k", 3, "keep_top_k", 2)
_PROPOSALS = floats(1, 3, 1, 1), floats(1, 12, 1, 1), tensor([[9, 9]]), _BOXES, floats(3, 4)
_LEVELS = "min_level", 2, "max_level", 3, "refer_level", 3, "refer_scale", 5, "pixel_offset", True
_HEAD = floats(1, 7, 2, 2)
DETECTION = [
    Call("roi_align", IMAGE, _BOXES, _SHARES, 2, 3, 0.8, -1, False),
    Call("roi_pool", IMAGE, _BOXES, _SHARES, 2, 3, 0.5),
    Call("psroi_pool", IMAGE, _BOXES, _SHARES, 1, 2, 2, 0.7),
    Call(
        "legacy.anchor_generator",
        IMAGE,
        "anchor_sizes",
        [8.0],
        "aspect_ratios",
        [2.0],
        "variances",
        [0.1] * 4,
        "stride",
        [4.0, 4.0],
    ),
    Call("prior_box", IMAGE, IMAGE, [2.0], [], [2.0], [0.1] * 4, True, False, 0.0, 0.0, 0.5, False),
    Call("box_coder", _BOXES, None, floats(2, 3, 4), "decode_center_size", False, 0, [0.1] * 4),
    Call("legacy.box_coder", _BOXES, None, _BOXES, "variance", [0.5] * 4),
    Call("distribute_fpn_proposals", _BOXES, _SHARES, *_LEVELS[1::2]),
    Call("legacy.distribute_fpn_proposals", _BOXES, _SHARES, 2, 2, *_LEVELS),
    Call("nms", _BOXES, 0.4),
    Call("multiclass_nms3", _BATCH, _SCORES, None, 2.0, 3, 2, 0.3, True, 1.0, 0),
    Call("legacy.multiclass_nms3", _BATCH, _SCORES, None, "score_threshold", 0.1, *_TOP),
    Call("matrix_nms", _BATCH, _SCORES, 0.1, 3, 2, 0.0, True, 2.0, -1, False),
    Call("legacy.matrix_nms", _BATCH, _SCORES, "score_threshold", 0.1, *_TOP),
    Call("generate_proposals", *_PROPOSALS, 3, 2, 0.5, 99.0, 1.0, False),
    Call(
        "legacy.generate_proposals_v2",
        *_PROPOSALS,
        "pre_nms_topN",
        3,
        "post_nms_topN",
        2,
        "nms_thresh",
        0.5,
        "min_size",
        0.1,
        "eta",
        1.0,
    ),
    Call("yolo_box", _HEAD, integers([[9, 8]], "int32"), [3, 4], 2, 0.3, 8, True, 1.0, False, 0.5),
    Call(
        "yolo_loss",
        _HEAD,
        floats(1, 2, 4, low=0.1, high=0.9),
        integers([[1, 0]], "int32"),
        None,
        [3, 4],
        [0],
        2,
        0.7,
        8,
        False,
        1.2,
    ),
]

CALLS = [*IMAGES, *VISION, *DETECTION]
