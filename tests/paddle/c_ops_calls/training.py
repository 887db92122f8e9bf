"""Norms, losses, loss scaling, collectives and the legacy calls."""

from tests.paddle.c_ops_calls.notation import (
    CHANCES,
    COLUMNS,
    CUBE,
    F32,
    FOUR,
    IMAGE,
    LABELS,
    OUT,
    PAIR,
    POSITIVE,
    ROW,
    ROWS,
    Call,
    X,
    Y,
    floats,
    integers,
    tensor,
    twice,
)


def batch_norm(name, is_test, use_global_stats, trainable_statistics, **options):
    tensors = IMAGE, floats(4), FOUR, floats(4, high=5), floats(4, low=-5)
    settings = is_test, 0.8, 1e-3, "NCHW", use_global_stats, trainable_statistics
    return Call(name, *tensors, *settings, **options)


_WORDS, _LENGTHS = integers([[1], [2]], "int32"), integers([1, 1], "int32")
_RNN_WEIGHTS = [floats(3, 4), floats(3, 3), ROW, ROW]
NORMS_AND_LOSSES = [
    batch_norm("batch_norm", False, False, False, results=5),
    batch_norm("batch_norm", True, False, True, results=5),
    batch_norm("batch_norm", True, False, False, results=3),
    batch_norm("batch_norm", False, True, True, results=3),
    batch_norm("batch_norm_", False, False, False, compare="nothing"),
    Call("layer_norm", CUBE, floats(12), None, 1e-3, 1),
    Call("group_norm", IMAGE, FOUR, floats(4), 1e-3, 2, "NCHW"),
    Call("instance_norm", IMAGE, FOUR, floats(4), 1e-3),
    Call("rms_norm", X, None, [3], 1e-3, compare="nothing"),
    Call("fused_rms_norm_ext", X, ROW, 1e-3, compare="nothing"),
    Call("bce_loss", CHANCES, floats(2, 3, low=0, high=1)),
    Call("sigmoid_cross_entropy_with_logits", X, CHANCES, None, False, -100),
    Call("sigmoid_cross_entropy_with_logits", X, CHANCES, POSITIVE, False, -100),
    Call("huber_loss", X, Y, 1.2),
    Call("label_smooth", CHANCES, None, 0.1),
    Call("cross_entropy_with_softmax", X, LABELS, False, True, True, 0, -1),
    Call("cross_entropy_with_softmax", X, CHANCES, True, True, True, -100, 0),
    Call("accuracy", floats(2, 2), integers([[1, 2], [2, 1]]), LABELS),
    Call("kldiv_loss", X, Y, "none", False),
    Call("log_loss", floats(3, 1, low=0, high=1), tensor([[0], [1], [1]]), 1e-3),
    Call("nll_loss", X, PAIR, ROW, -100, "sum"),
    Call("hsigmoid_loss", X, PAIR, Y, None, None, None, 3, False, results=2),
    Call("margin_cross_entropy", CHANCES, LABELS, compare="nothing"),
    Call("warpctc", floats(3, 2, 4), _WORDS, PAIR, ROWS, 0, False),
    Call("warprnnt", floats(2, 2, 2, 3), _WORDS, _LENGTHS, _LENGTHS, 0, 0.0),
    Call("edit_distance", COLUMNS, LABELS, PAIR, ROWS, False),
    Call("spectral_norm", X, floats(2), ROW, 0, 1, 1e-12),
    Call(
        "sync_batch_norm_", IMAGE, FOUR, FOUR, FOUR, FOUR, False, 0.9, 1e-5, "NCHW", False, False,
        compare="nothing",
    ),
    Call(
        "rnn", CUBE, [floats(1, 3, 3)], _RNN_WEIGHTS, None, tensor([], "uint8"), 0.0, False, 4, 3,
        1, "RNN_TANH", 0, True, results=1,
    ),
    Call("coalesce_tensor", [X, ROW], F32, True, False, False, 0.0, False, -1, -1, [], []),
    Call(
        "legacy.coalesce_tensor", [X], [X], OUT, "copy_data", True, "use_align", False, "dtype",
        F32, compare="nothing",
    ),
]  # fmt: skip


_COUNT = integers([0], "int32")
AMP = [
    Call("check_finite_and_unscale_", [X, ROW], tensor([4])),
    Call(
        "update_loss_scaling_",
        [X],
        tensor([True], "bool"),
        tensor([8]),
        _COUNT,
        _COUNT,
        2,
        1,
        3.0,
        0.5,
        False,
    ),
    Call(
        "update_loss_scaling_",
        [X],
        tensor([False], "bool"),
        tensor([8]),
        _COUNT,
        _COUNT,
        1,
        2,
        3.0,
        0.5,
        False,
    ),
    Call("check_numerics", X, "op", "x", 1, -1, ""),
    Call("enable_check_model_nan_inf", X, 0),
    Call("disable_check_model_nan_inf", X, 0),
]


COLLECTIVES = [
    *twice("all_reduce", X, 0, 0, compare="nothing"),
    *twice("reduce", X, 0, 0, 1, compare="nothing"),
    *twice("broadcast", X, 0, 0, compare="nothing"),
    Call("all_gather", X, 0, 1, compare="nothing"),
    *twice("partial_allgather", X, 1, 0, 0, compare="nothing"),
    Call("reduce_scatter", X, 0, 1, compare="nothing"),
    Call("all_to_all", X, 0, compare="nothing"),
    Call("barrier", X, 0, compare="nothing"),
    *twice("sync_calc_stream", X, compare="nothing"),
    Call("sync_comm_stream", [X], 0, compare="nothing"),
]


LEGACY = [
    *(Call(f"legacy.{name}", X) for name in ("relu", "relu6", "sigmoid", "swish", "tanh")),
    Call("legacy.hard_sigmoid", X),
    Call("legacy.hard_swish", X),
    Call("legacy.check_finite_and_unscale", [X], tensor([4]), [Y], tensor([True], "bool")),
    Call("legacy.elementwise_add", IMAGE, FOUR, "axis", 1),
    Call("legacy.elementwise_add", X, ROW),
    Call("legacy.accuracy", floats(2, 2), integers([[1, 2], [2, 1]]), LABELS, _COUNT, _COUNT),
]

CALLS = [*NORMS_AND_LOSSES, *AMP, *COLLECTIVES, *LEGACY]
