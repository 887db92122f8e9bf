"""Boxes, regions and their suppression."""

import numpy as np

from tests.ops.samples.table import BY_VALUE, CHANCES, IMAGE, misuse, row

REGIONS = [[0.4, 1.2, 7.5, 9.3], [-3, 2.6, 4.1, 4.9], [5.2, 4.4, 14, 13]]
TRUE_BOXES = [[[0.3, 0.6, 0.4, 0.5], [0.8, 0.1, 0.1, 0.2]], [[0.5, 0.4, 0.6, 0.3], [0, 0, 0, 0]]]
ANCHORS = [3, 4, 9, 12, 14, 8]


def D(p):
    return p.vision.ops


def like(p, x, values):
    return p.to_tensor(np.float32(values)).astype(x.dtype)


def counts(p, *values):
    return p.to_tensor(np.int32(values))


def boxes(p, x):
    """Numbers between 0 and 1 become boxes that often overlap."""
    return x + like(p, x, [0, 0, 1, 1])


def regions(p, x):
    return x, like(p, x, REGIONS), counts(p, 1, 2)


row(
    "roi_align",
    lambda p, x: (
        D(p).roi_align(*regions(p, x), (2, 3), 0.5),
        D(p).roi_align(*regions(p, x), 2, 0.5, 2, False),
    ),
    IMAGE,
)
row(
    "roi_pool",
    lambda p, x: (
        D(p).roi_pool(*regions(p, x), (2, 3), 0.5),
        D(p).psroi_pool(*regions(p, x), (2, 1), 0.5),
    ),
    IMAGE,
)
row(
    "prior_box",
    lambda p, x, image: (
        *D(p).prior_box(x, image, [2, 3], [4, 5], [2.0, 0.5], flip=True, clip=True),
        *D(p).prior_box(x, image, [2], [4], [3.0], steps=[2, 3], min_max_aspect_ratios_order=True),
    ),
    (1, 1, 2, 3),
    (1, 1, 6, 7),
)
row(
    "anchor_generator",
    lambda p, x: p._legacy_C_ops.anchor_generator(
        *(x, "anchor_sizes", [8.0, 20.0], "aspect_ratios", [0.5, 2.0], "offset", 0.5),
        *("variances", [0.1] * 4, "stride", [4.0, 6.0]),
    ),
    (1, 1, 2, 3),
)
row(
    "box_coder",
    lambda p, priors, variances, codes: (
        D(p).box_coder(boxes(p, priors), variances, boxes(p, codes[0]), box_normalized=False),
        D(p).box_coder(boxes(p, priors), variances, codes, "decode_center_size", axis=1),
    ),
    (2, 4),
    (2, 4),
    (2, 3, 4),
    between=CHANCES,
)
row("nms", lambda p, x: D(p).nms(boxes(p, x), 0.5), (9, 4), between=CHANCES, **BY_VALUE)
row(
    "multiclass_nms3",
    lambda p, x, scores: (
        *p._C_ops.multiclass_nms3(boxes(p, x), scores, None, 0.2, 5, 4, 0.6, True, 0.9, 1),
        *p._C_ops.multiclass_nms3(
            boxes(p, x), scores[:, 0], counts(p, 2, 0), 0.3, -1, 7, 0.7, False, 1.0, -1
        ),
    ),
    (2, 6, 4),
    (2, 3, 6),
    between=CHANCES,
    **BY_VALUE,
)
row(
    "matrix_nms",
    lambda p, x, scores: (
        *D(p).matrix_nms(boxes(p, x), scores, 0.2, 0.2, 5, 6, return_index=True),
        *D(p).matrix_nms(boxes(p, x), scores, 0.2, 0.1, -1, -1, True, 1.5, -1, False),
    ),
    (2, 6, 4),
    (2, 3, 6),
    between=CHANCES,
    **BY_VALUE,
)
row(
    "generate_proposals",
    lambda p, scores, codes, x: D(p).generate_proposals(
        *(scores, codes, like(p, x, [[9, 12], [14, 8]]), boxes(p, x) * 5, x),
        *(10, 4, 0.6, 2.0, 1.0, True, True),
    ),
    (2, 2, 2, 3),
    (2, 8, 2, 3),
    (2, 3, 2, 4),
    between=CHANCES,
    **BY_VALUE,
)


def _distributed(p, x):
    dealt, places, tallies = D(p).distribute_fpn_proposals(
        boxes(p, x) * 50, 2, 5, 4, 56, rois_num=counts(p, 3, 4)
    )
    return *dealt, places, *tallies


row("distribute_fpn_proposals", _distributed, (7, 4), between=CHANCES, **BY_VALUE)
row(
    "yolo_box",
    lambda p, x: (
        *D(p).yolo_box(x, counts(p, [40, 30]), ANCHORS[:4], 3, 0.3, 8, scale_x_y=1.1),
        *D(p).yolo_box(x, counts(p, [40, 30]), ANCHORS[:4], 2, 0.3, 8, False, iou_aware=True),
    ),
    (1, 16, 2, 3),
)
row(
    "yolo_loss",
    lambda p, x: D(p).yolo_loss(
        *(x, like(p, x, TRUE_BOXES), counts(p, [1, 0], [0, 0]), ANCHORS, [1, 2], 2, 0.3, 8),
        like(p, x, [[0.9, 1], [0.6, 1]]),
    ),
    (2, 14, 3, 3),
)

misuse(
    "roi_align with counts for other images",
    lambda p, x, rois: D(p).roi_align(x, rois, counts(p, 3), 2),
    IMAGE,
    (3, 4),
)
misuse("psroi_pool of odd channels", lambda p, x: D(p).psroi_pool(*regions(p, x), (1, 3)), IMAGE)
misuse("nms of triples", lambda p, x: D(p).nms(x), (5, 3))
misuse("prior_box with a small maximum", lambda p, x: D(p).prior_box(x, x, [4], [2]), IMAGE)
misuse("box_coder with few variances", lambda p, x: D(p).box_coder(x, x[:1], x), (3, 4))
misuse(
    "matrix_nms with scores for other boxes",
    lambda p, *xs: D(p).matrix_nms(*xs, 0.1, 0.1, -1, -1),
    (1, 3, 4),
    (1, 2, 5),
)
misuse(
    "yolo_box of other channels",
    lambda p, x: D(p).yolo_box(x, counts(p, [8, 8], [8, 8]), ANCHORS, 2, 0.1, 8),
    IMAGE,
)
