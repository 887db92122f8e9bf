"""The detection ops of `paddle._legacy_C_ops`, which PaddleDetection still calls."""

import inspect
from collections.abc import Callable
from typing import TypeVar

from simamp.framework.c_ops import detection
from simamp.framework.lacking import lacks
from simamp.framework.tensor import Tensor

__all__ = [
    "anchor_generator", "box_coder", "distribute_fpn_proposals", "generate_proposals_v2",
    "matrix_nms", "multiclass_nms3",
]  # fmt: skip

Result = TypeVar("Result")

_RENAMED = {"pre_nms_topN": "pre_nms_top_n", "post_nms_topN": "post_nms_top_n"}


def _legacy(name: str, function: Callable[..., Result], tensors: int) -> Callable[..., Result]:
    """After the tensors come each attribute's name and value in turn."""

    def legacy(*arguments: object) -> Result:
        names = [_RENAMED.get(str(key), str(key)) for key in arguments[tensors::2]]
        for key in names:
            if key not in inspect.signature(function).parameters:
                lacks(f"the attribute `{key}` of paddle._legacy_C_ops.{name}")
        attributes = dict(zip(names, arguments[tensors + 1 :: 2], strict=True))
        return function(*arguments[:tensors], **attributes)

    legacy.__name__ = legacy.__qualname__ = name
    return legacy


anchor_generator = _legacy("anchor_generator", detection.anchor_generator, 1)
box_coder = _legacy("box_coder", detection.box_coder, 3)
generate_proposals_v2 = _legacy("generate_proposals_v2", detection.generate_proposals, 5)
matrix_nms = _legacy("matrix_nms", detection.matrix_nms, 2)
multiclass_nms3 = _legacy("multiclass_nms3", detection.multiclass_nms3, 3)
_distribute = _legacy("distribute_fpn_proposals", detection.distribute_fpn_proposals, 2)


def distribute_fpn_proposals(
    fpn_rois: Tensor, rois_num: Tensor | None, levels: int, tallies: int, *attributes: object
) -> tuple[list[Tensor], Tensor, list[Tensor]]:
    """The two numbers say how long the lists in the result are, which the attributes do too."""
    dealt, counts, places = _distribute(fpn_rois, rois_num, *attributes)
    return dealt, places, counts
