"""Boxes, regions and their suppression."""

from collections.abc import Sequence

from simamp.framework.arguments import integers
from simamp.framework.lacking import lacks
from simamp.framework.tensor import Tensor, run
from simamp.ops import boxes as box_ops
from simamp.ops import regions, suppression, yolo

__all__ = [
    "box_coder", "distribute_fpn_proposals", "generate_proposals", "matrix_nms", "multiclass_nms3",
    "nms", "prior_box", "psroi_pool", "roi_align", "roi_pool", "yolo_box", "yolo_loss",
]  # fmt: skip

Tensors = tuple[Tensor, ...]


def _floats(values: Sequence[float]) -> tuple[float, ...]:
    return tuple(map(float, values))


def _pooled(op: regions.RegionPooling, x: Tensor, boxes: Tensor, counts: Tensor | None) -> Tensor:
    if counts is None:
        lacks(f"{op.name} without boxes_num")
    return run(op, x, boxes, counts)


def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor | None,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    op = regions.RoiAlign((pooled_height, pooled_width), spatial_scale, sampling_ratio, aligned)
    return _pooled(op, x, boxes, boxes_num)


def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor | None,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Tensor:
    op = regions.RoiPool((pooled_height, pooled_width), spatial_scale)
    return _pooled(op, x, boxes, boxes_num)


def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor | None,
    pooled_height: int = 1,
    pooled_width: int = 1,
    output_channels: int = 1,
    spatial_scale: float = 1.0,
) -> Tensor:
    op = regions.PsroiPool((pooled_height, pooled_width), spatial_scale, output_channels)
    return _pooled(op, x, boxes, boxes_num)


def anchor_generator(
    input: Tensor,
    anchor_sizes: Sequence[float] = (),
    aspect_ratios: Sequence[float] = (),
    variances: Sequence[float] = (),
    stride: Sequence[float] = (16.0, 16.0),
    offset: float = 0.5,
) -> Tensors:
    """Paddle can call it only through `_legacy_C_ops`."""
    sizes, ratios = _floats(anchor_sizes), _floats(aspect_ratios)
    op = box_ops.AnchorGenerator(sizes, ratios, _floats(variances), _floats(stride), offset)
    return tuple(run.outputs(op, input))


def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Sequence[float],
    max_sizes: Sequence[float] = (),
    aspect_ratios: Sequence[float] = (),
    variances: Sequence[float] = (),
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> Tensors:
    op = box_ops.PriorBox(
        _floats(min_sizes),
        _floats(max_sizes),
        _floats(aspect_ratios),
        _floats(variances),
        flip,
        clip,
        (step_w, step_h),
        offset,
        min_max_aspect_ratios_order,
    )
    return tuple(run.outputs(op, input, image))


def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    variance: Sequence[float] = (),
) -> Tensor:
    if code_type not in ("encode_center_size", "decode_center_size"):
        raise ValueError(f"(InvalidArgument) box_coder: there is no code type {code_type!r}.")
    encodes = code_type == "encode_center_size"
    op = box_ops.BoxCoder(encodes, not box_normalized, axis, _floats(variance))
    return run(op, prior_box, prior_box_var, target_box)


def distribute_fpn_proposals(
    fpn_rois: Tensor,
    rois_num: Tensor | None,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
) -> tuple[list[Tensor], list[Tensor], Tensor]:
    if rois_num is None:
        lacks("distribute_fpn_proposals without rois_num")
    op = box_ops.DistributeFpnProposals(
        min_level, max_level, refer_level, refer_scale, pixel_offset
    )
    *dealt, places = run.outputs(op, fpn_rois, rois_num)
    return dealt[: len(dealt) // 2], dealt[len(dealt) // 2 :], places


def nms(x: Tensor, threshold: float = 1.0) -> Tensor:
    return run(suppression.Nms(threshold), x)


def multiclass_nms3(
    bboxes: Tensor,
    scores: Tensor,
    rois_num: Tensor | None,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
) -> Tensors:
    if bboxes.shape[-1] in (8, 16, 24, 32):
        lacks("multiclass_nms3 of polygons")
    choice = score_threshold, nms_top_k, keep_top_k, background_label, not normalized
    op = suppression.MulticlassNms(*choice, nms_threshold, nms_eta)
    return tuple(run.outputs(op, bboxes, scores, rois_num))


def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
) -> Tensors:
    choice = score_threshold, nms_top_k, keep_top_k, background_label, not normalized
    op = suppression.MatrixNms(*choice, post_threshold, gaussian_sigma if use_gaussian else None)
    return tuple(run.outputs(op, bboxes, scores, None))


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    im_shape: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool = True,
) -> Tensors:
    settings = pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta, pixel_offset
    op = suppression.GenerateProposals(*settings)
    return tuple(run.outputs(op, scores, bbox_deltas, im_shape, anchors, variances))


def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int] = (),
    class_num: int = 1,
    conf_thresh: float = 0.01,
    downsample_ratio: int = 32,
    clip_bbox: bool = True,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> Tensors:
    head = integers(anchors), class_num, downsample_ratio, scale_x_y
    op = yolo.YoloBox(*head, conf_thresh, clip_bbox, iou_aware_factor if iou_aware else None)
    return tuple(run.outputs(op, x, img_size))


def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    gt_score: Tensor | None,
    anchors: Sequence[int] = (),
    anchor_mask: Sequence[int] = (),
    class_num: int = 1,
    ignore_thresh: float = 0.7,
    downsample_ratio: int = 32,
    use_label_smooth: bool = True,
    scale_x_y: float = 1.0,
) -> Tensor:
    head = integers(anchors), class_num, downsample_ratio, scale_x_y
    op = yolo.YoloLoss(*head, integers(anchor_mask), ignore_thresh, use_label_smooth)
    return run(op, x, gt_box, gt_label, gt_score)
