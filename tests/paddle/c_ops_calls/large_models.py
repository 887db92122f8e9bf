"""Attention, the other fused ops, and tensor parallelism. The CPU wheel has few of these."""

from functools import partial

from tests.paddle.c_ops_calls.notation import LABELS, ROW, Call, X, Y, floats, integers, tensor

on_cards = partial(Call, compare="nothing")


def halves(*shape):
    return tensor(floats(*shape).array, "float16")


Q, TOKENS, STARTS = halves(1, 3, 2, 8), halves(3, 2, 8), integers([0, 3], "int32")
_UNPADDED = (STARTS, STARTS, None, None, 3, 3, 0.5)
_WEIGHT, _BIAS = floats(3, 4), floats(4)

ATTENTION = [
    on_cards("flash_attn", Q, Q, Q),
    on_cards("flash_attn_qkvpacked", halves(1, 3, 3, 2, 8)),
    on_cards("flash_attn_unpadded", TOKENS, TOKENS, TOKENS, *_UNPADDED),
    on_cards("flash_attn_varlen_qkvpacked", halves(3, 3, 2, 8), *_UNPADDED),
    on_cards("flashmask_attention", Q, Q, Q, integers([[[[2], [2], [3]]]], "int32"), causal=True),
    on_cards("memory_efficient_attention", Q, Q, Q, *[None] * 5, -1, -1, False, 0.0, 0.5, True),
]

FUSED = [
    on_cards("fused_dropout_add", X, Y, None, 0.5, False, "upscale_in_train"),
    on_cards("fused_gemm_epilogue", X, _WEIGHT, _BIAS, False, False, "none"),
    on_cards("legacy.fused_gemm_epilogue", X, _WEIGHT, _BIAS),
    on_cards("fused_linear_param_grad_add", X, floats(2, 4), _WEIGHT, _BIAS),
    on_cards("fused_rms_norm_quant", X, None, None, ROW, None, 1e-5, 1, -1, 0, 0, 0),
    on_cards("legacy.dropout", X, "dropout_prob", 0.5),
]

TENSOR_PARALLEL = [
    Call("c_embedding", _WEIGHT, integers([[0, 3], [4, 7]]), 2, 8),
    on_cards("c_concat", X, 0, 1, 0, True, True),
    on_cards("c_identity", X, 0, True, True),
    on_cards("legacy.c_identity", X, "ring_id", 0),
    on_cards("c_softmax_with_cross_entropy", X, LABELS, -100, 0, 0, 1),
    on_cards("c_split", floats(2, 4), 1, 2, 0, True),
    on_cards("mp_allreduce_sum", X, 0),
    on_cards("legacy.split", floats(6), [floats(2), floats(4)], "sections", (2, 4), "axis", 0),
]

CALLS = [*ATTENTION, *FUSED, *TENSOR_PARALLEL]
