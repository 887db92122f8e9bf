"""The ops that Paddle's own Python still calls by their old names."""

from simamp.framework.c_ops.legacy import (
    accuracy,
    c_identity,
    check_finite_and_unscale,
    coalesce_tensor,
    dropout,
    elementwise_add,
    fused_gemm_epilogue,
    hard_sigmoid,
    hard_swish,
    relu,
    relu6,
    sigmoid,
    split,
    swish,
    tanh,
)
from simamp.framework.c_ops.legacy_detection import (
    anchor_generator,
    box_coder,
    distribute_fpn_proposals,
    generate_proposals_v2,
    matrix_nms,
    multiclass_nms3,
)

__all__ = [
    "accuracy", "anchor_generator", "box_coder", "c_identity", "check_finite_and_unscale",
    "coalesce_tensor", "distribute_fpn_proposals", "dropout", "elementwise_add",
    "fused_gemm_epilogue", "generate_proposals_v2", "hard_sigmoid", "hard_swish", "matrix_nms",
    "multiclass_nms3", "relu", "relu6", "sigmoid", "split", "swish", "tanh",
]  # fmt: skip
