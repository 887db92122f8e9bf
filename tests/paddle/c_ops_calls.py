"""Calls of `_C_ops` functions, written once to run on simamp and on real Paddle."""

import math
from typing import NamedTuple

import numpy as np


class Given(NamedTuple):
    """Stands for a tensor."""

    array: np.ndarray


#: Stands for the current place.
HERE = object()


def tensor(values, dtype="float32"):
    return Given(np.array(values, dtype))


def floats(*shape, low=-2.0, high=2.0):
    """Distinct values in no order."""
    count = math.prod(shape)
    ranks = np.random.default_rng([count, len(shape)]).permutation(count)
    return tensor((low + (ranks + 0.4) / count * (high - low)).reshape(shape))


def integers(values, dtype="int64"):
    return tensor(values, dtype)


class Call:
    """`compare` is "values", "shapes" for random draws, or "nothing" if the CPU wheel cannot."""

    def __init__(self, name, /, *args, compare="values", results=None, **kwargs):
        self.name, self.args, self.kwargs, self.compare = name, args, kwargs, compare
        #: How many leading results count, where the others are a kernel's workspace.
        self.results = results

    def function(self, paddle):
        legacy, _, name = self.name.rpartition(".")
        return getattr(paddle._legacy_C_ops if legacy else paddle._C_ops, name)

    def run(self, paddle):
        """Gives the result, and the arguments as the call left them."""

        def made(value):
            if isinstance(value, Given):
                return paddle.to_tensor(value.array)
            if value is HERE:
                return paddle.CPUPlace()
            if isinstance(value, np.dtype):
                return getattr(paddle, value.name)
            return [made(item) for item in value] if isinstance(value, list) else value

        args = [made(value) for value in self.args]
        kwargs = {name: made(value) for name, value in self.kwargs.items()}
        result = self.function(paddle)(*args, **kwargs)
        return result[: self.results] if self.results else result, [*args, *kwargs.values()]


def twice(name, *args, **options):
    """The op and its in-place form."""
    return [Call(name, *args, **options), Call(f"{name}_", *args, **options)]


F32, F64, I32, I64 = map(np.dtype, ("float32", "float64", "int32", "int64"))
X, Y, ROW = floats(2, 3), floats(2, 3, low=-1, high=4), floats(3)
POSITIVE, CHANCES = floats(2, 3, low=0.5, high=3), floats(2, 3, low=0.1, high=0.9)
CUBE, IMAGE, FOUR = floats(2, 3, 4), floats(2, 4, 5, 6), floats(4, low=0.5)
MASK = tensor([[True, False, True], [False, False, True]], "bool")
OTHER_MASK = tensor([[True, True, False], [False, True, True]], "bool")
BITS, OTHER_BITS = integers([[5, 6, -7]], "int32"), integers([[3, 6, 2]], "int32")
LABELS = integers([[2], [0]])
OUT = tensor([0])


def each(names, *args, form=twice):
    return [call for name in names.split() for call in form(name, *args)]


def once(name, *args):
    return [Call(name, *args)]


ELEMENTWISE = [
    *each("abs ceil cos erf exp expm1 floor sin square tanh relu sigmoid silu", X),
    *each("acos log log10 log1p log2 reciprocal rsqrt sqrt", CHANCES),
    *each("sign relu6 swish hardswish gelu softplus", floats(9, low=-8, high=8), form=once),
    *each("isnan isinf isfinite", tensor([1, np.nan, np.inf]), form=once),
    *each("add subtract multiply divide remainder", X, Y),
    *each("equal not_equal less_than less_equal greater_than greater_equal", BITS, OTHER_BITS),
    *each("floor_divide bitwise_and bitwise_or bitwise_xor", BITS, OTHER_BITS),
    *each("logical_and logical_or logical_xor", MASK, OTHER_MASK),
    *each("maximum minimum elementwise_pow", POSITIVE, ROW, form=once),
    *twice("logical_not", MASK),
    *twice("bitwise_not", BITS),
    *twice("round", X, 0),
    *twice("scale", X, 3.0, 0.5, False),
    *twice("increment", tensor([2]), 1.5),
    *twice("pow", X, 3.0),
    *twice("clip", X, -0.5, tensor(1)),
    *twice("leaky_relu", X, 0.1),
    *twice("elu", X, 0.7),
    *twice("softmax", X, 0),
    *twice("where", MASK, X, Y),
    *twice("masked_fill", X, MASK, tensor(7)),
    Call("scale", X, tensor([3]), 0.5, True),
    Call("div_scale", X, 4.0),
    Call("add", X, ROW, out=OUT),
    Call("exp", input=X, name="e", out=OUT),
    Call("maximum", input=X, other=Y),
    Call("gelu", input=X, approximate="tanh"),
    Call("softplus", X, beta=2, threshold=1),
    Call("hardsigmoid", X, 0.3, 0.4),
    Call("mish", X, 20),
    Call("trunc", X),
    Call("lerp", X, tensor(7), tensor(0.25)),
    Call("prelu", IMAGE, FOUR, "NCHW", "channel"),
    Call("prelu", IMAGE, floats(6), "NHWC", "channel"),
    Call("swiglu", X, Y),
    Call("swiglu", CUBE, None),
    Call("log_softmax", X, 0),
    Call("add_n", [X, Y, X]),
    Call("isclose", X, Y, rtol=0.5, atol=0.1),
    Call("allclose", X, Y, 0.0, 9.0, False),
    Call("equal_all", X, X),
    Call("equal_all", X, ROW),
]

CREATION = [
    Call("full", [2, integers(3)], "1.5", F64, HERE),
    Call("full_", X, [4], 2.0, I32, HERE),
    Call("full_with_tensor", tensor(2), [2], F32),
    Call("full_like", X, 3, I64, HERE),
    *twice("fill", X, 2.5),
    Call("empty", [2, 1], F64, HERE, compare="shapes"),
    Call("empty_like", X, I32, HERE, compare="shapes"),
    *each("arange range_v2", integers(1), integers(7), integers(2), I64, HERE, form=once),
    Call("linspace", tensor([0]), tensor([1]), integers([5], "int32"), F32, HERE),
    Call("eye", 2, 3, F32, HERE),
    Call("eye", 2, -1, I32, HERE),
    Call("one_hot", integers([2, 0]), 4),
    *twice("assign", X),
    Call("assign_out_", X, OUT),
    Call("assign_value_", OUT, [2, 1], F64, [0.1, 2.0], HERE),
    Call("assign_value", [2, 1], F32, [0.1, 2.0], HERE, compare="nothing"),
    *twice("cast", X, I32),
    *each("shape shape64 numel", CUBE, form=once),
]

RANDOM = [
    Call("uniform", [2, 3], F64, -1.0, 1.0, 0, HERE, compare="shapes"),
    Call("uniform", [2], F32, 3.0, 3.0 + 1e-6, 7, HERE),
    Call("uniform_inplace_", X, 3.0, 3.0 + 1e-6, 0, 0, 0, 1.0),
    Call("gaussian", [2, 3], 5.0, 1e-7, 0, F32, HERE),
    Call("gaussian_inplace_", X, 5.0, 1e-7, 0),
    Call("truncated_gaussian_random", [3], 1.0, 1.0, 0, 2.0, 2.0 + 1e-6, F32, HERE),
    Call("randint", 4, 5, [3], I32, HERE),
    Call("randperm", 5, I32, HERE, compare="shapes"),
    Call("bernoulli", tensor([0, 1, 1])),
    *twice("dropout", X, None, 0.25, True, "downgrade_in_infer", 0, False),
    Call("dropout", X, None, 0.25, True, "upscale_in_train", 0, False),
    Call("dropout", X, None, 0.25, False, "upscale_in_train", 3, True, compare="shapes"),
]

LAYOUT = [
    *twice("reshape", CUBE, [0, -1]),
    *twice("flatten", CUBE, 0, 1),
    *twice("squeeze", floats(1, 3, 1), [2]),
    *twice("unsqueeze", X, [0, -1]),
    *twice("transpose", CUBE, [2, 0, 1]),
    *each("tril triu", CUBE, 1),
    Call("expand", ROW, [2, -1]),
    Call("expand_as", ROW, other=X),
    Call("broadcast_tensors", [floats(1, 3), floats(2, 1)]),
    Call("meshgrid", [ROW, FOUR]),
    Call("tile", X, [2, 1, 2]),
    Call("roll", X, 1),
    Call("roll", X, shifts=[1], dims=[1]),
    Call("flip", X, [1]),
    Call("pad", X, [1, 0, 0, 2], 9.0),
    *[
        Call("pad3d", floats(1, 3, 3, 4, 3), [1, 0, 0, 2, 1, 1], mode, 9.0, layout)
        for mode in ("constant", "reflect", "replicate", "circular")
        for layout in ("NCDHW", "NDHWC")
    ],
    Call("concat", [X, Y], integers(1)),
    Call("stack", [X, Y], -1),
    Call("split", CUBE, [1, -1], 2),
    Call("split_with_num", CUBE, 2, 2),
    Call("unstack", X, 1, 3),
    Call("unbind", X, 1),
]

INDEXING = [
    Call("slice", CUBE, [0, 2], [1, -3], [2, 99], [1, 1], []),
    Call("slice", CUBE, [0, 2], [1, 1], [2, 3], [1, 1], [0]),
    Call("strided_slice", CUBE, [1, 2], [0, -1], [3, -5], [2, -2]),
    *twice("set_value", X, [0], [3], [2], [1], [], [], [1], [5.0]),
    Call("set_value", X, [1], [2], [1], [0], [0], [], [3], [5.0, 6.0, 7.0]),
    *twice("set_value_with_tensor", X, floats(2), [1], [2], [1], [1], [1], []),
    Call("set_value_with_tensor", X, floats(2, 1), [1], [2], [1], [1], [1], [2]),
    *twice("index_put", X, [integers([1, 0]), integers([2, 1])], floats(2)),
    Call("index_put", X, [MASK], ROW),
    Call("nonzero", BITS),
    Call("masked_select", ROW, MASK),
    Call("masked_select", tensor(2), tensor(True, "bool")),
    Call("unique", integers([3, 1, 3, 2]), True, True, True, [], I32),
    Call("unique", integers([[3, 1], [0, 2], [3, 1]]), False, False, False, [0], I64, results=1),
    *each("gather index_select", X, integers([2, 0]), 1, form=once),
    Call("gather_nd", CUBE, integers([[1, 2], [0, 0]])),
    Call("take_along_axis", X, LABELS, 1),
    Call("index_sample", X, LABELS),
    Call("embedding", LABELS, floats(3, 4), -1, False),
    Call("embedding", LABELS, floats(3, 4), 2, False),
    Call("argsort", X, 0, True, False),
    Call("topk", X, 2, -1, False, True),
]

REDUCTIONS = [
    *each("max min mean logsumexp", CUBE, [0, 2], True, form=once),
    *each("max min mean", CUBE, [], False, form=once),
    *each("all any", MASK, 0, form=once),
    *each("argmax argmin", X, 1, True, I32, form=once),
    *each("argmax sum mean_all squared_l2_norm", X, form=once),
    *each("var std", CUBE, [1], True, False, 1.0, form=once),
    Call("var", CUBE, [], False, None, 2.0),
    Call("sum", X, [1], F64, True),
    Call("sum", X, 0, True),
    Call("sum", input=X, dim=0, keepdim=True),
    Call("prod", X, [1], True, False),
    Call("prod", X, [], False, True),
    Call("p_norm", X, 3.0, 0, 1e-12, True, False),
    Call("p_norm", X, 2.0, -1, 1e-12, False, True),
    Call("frobenius_norm", CUBE, [1, 2], False, False),
    Call("clip_by_norm", X, 1.5),
    *twice("cumsum", X, 0, False, False, False),
    Call("cumsum", X, -1, True, False, False),
]

PRODUCTS = [
    Call("matmul", X, Y, True, False),
    Call("matmul", input=X, other=Y, transpose_y=True),
    Call("dot", X, X),
    Call("mv", X, ROW),
    Call("norm", X, 1, 1e-12, False),
    Call("bmm", CUBE, mat2=floats(2, 4, 2)),
    Call("linear", X, floats(3, 4), FOUR),
    Call("linear", X, floats(3, 4), None),
    Call("linear_v2", X, floats(3, 4), FOUR, False),
    Call("linear_v2", X, floats(4, 3), FOUR, True),
    Call("einsum", [X, CUBE], "ij,ijk->ki", results=1),
    Call(
        "fused_rotary_position_embedding", IMAGE, *[None] * 5, True, False, 1e4, compare="nothing"
    ),
]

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


def batch_norm(name, is_test, use_global_stats, trainable_statistics, **options):
    tensors = IMAGE, floats(4), FOUR, floats(4, high=5), floats(4, low=-5)
    settings = is_test, 0.8, 1e-3, "NCHW", use_global_stats, trainable_statistics
    return Call(name, *tensors, *settings, **options)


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
]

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

_ROWS, _COLUMNS, _PAIR = integers([1, 1]), integers([[0, 0], [2, 1]]), integers([2, 1])
INDEXING += [
    *twice("scatter", X, _ROWS, Y, False),
    *twice("index_add", X, _ROWS, Y, 0),
    *twice("put_along_axis", X, _COLUMNS, floats(2, 2), 1, "mul", True),
    *twice("index_put", X, [_ROWS], Y, True),
    Call("scatter_nd_add", X, integers([[1, 2], [1, 2], [0, 0]]), ROW),
    Call("embedding_with_scaled_gradient", _ROWS, X, -1),
    Call("diag", ROW, 1, 2.0),
    Call("diag_embed", X, -1, 0, 2),
    Call("diagonal", CUBE, 1, 2, 0),
    *twice("fill_diagonal", floats(7, 3), 9.0, 1, True),
    *twice("fill_diagonal_tensor", CUBE, floats(3, 2), 1, 0, 2),
    *each("tril_indices triu_indices", 3, 4, 1, I64, HERE, form=once),
    Call("repeat_interleave", X, 2, 0, 4),
    Call("repeat_interleave_with_tensor_index", X, _PAIR, 0, -1),
    Call("unique_consecutive", integers([1, 1, 2, 1]), True, True, [], I32),
    Call("sequence_mask", _PAIR, -1, I32),
    Call("gather_tree", integers([[[2, 3]], [[4, 5]]]), integers([[[0, 0]], [[1, 1]]])),
    Call("shard_index", LABELS, 3, 2, 1, -7),
    Call("multiplex", [X, Y], integers([[1], [0]], "int32")),
    Call("as_strided", X, [2, 2], [1, 2], 4),
    Call("set_", ROW, X, [2, 2], [1, 2], 4),
    Call("tensor_unfold", CUBE, 2, 2, 2),
    Call("view_shape", X, [-1, 2]),
    Call("view_dtype", X, I32),
    Call("crop", X, [1, -1], [1, 1]),
    Call("logspace", tensor([0]), tensor([2]), integers([5], "int32"), tensor([2]), F32, HERE),
]

RANDOM += [
    Call("poisson", POSITIVE, compare="shapes"),
    Call("standard_gamma", POSITIVE, compare="shapes"),
    Call("dirichlet", POSITIVE, compare="shapes"),
    Call("multinomial", POSITIVE, 2, False, compare="shapes"),
    Call("binomial", POSITIVE, CHANCES, compare="shapes"),
    Call("exponential_", X, 2.0, compare="shapes"),
    Call("random_", X, 2, 5, compare="shapes"),
    Call(
        "uniform_random_batch_size_like", X, [1, 4], 1, 0, 0.0, 1.0, 0, 0, 0, 1.0, F32,
        compare="shapes",
    ),
]  # fmt: skip

_WORDS, _LENGTHS = integers([[1], [2]], "int32"), integers([1, 1], "int32")
_RNN_WEIGHTS = [floats(3, 4), floats(3, 3), ROW, ROW]
NORMS_AND_LOSSES += [
    Call("kldiv_loss", X, Y, "none", False),
    Call("log_loss", floats(3, 1, low=0, high=1), tensor([[0], [1], [1]]), 1e-3),
    Call("nll_loss", X, _PAIR, ROW, -100, "sum"),
    Call("hsigmoid_loss", X, _PAIR, Y, None, None, None, 3, False, results=2),
    Call("margin_cross_entropy", CHANCES, LABELS, compare="nothing"),
    Call("warpctc", floats(3, 2, 4), _WORDS, _PAIR, _ROWS, 0, False),
    Call("warprnnt", floats(2, 2, 2, 3), _WORDS, _LENGTHS, _LENGTHS, 0, 0.0),
    Call("edit_distance", _COLUMNS, LABELS, _PAIR, _ROWS, False),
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

COLLECTIVES = [
    *twice("all_reduce", X, 0, 0, compare="nothing"),
    *twice("reduce", X, 0, 0, 1, compare="nothing"),
    *twice("broadcast", X, 0, 0, compare="nothing"),
    Call("all_gather", X, 0, 1, compare="nothing"),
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

FUNCTIONS = [
    *each("tan asin atan sinh cosh asinh atanh erfinv lgamma gammaln digamma i0", CHANCES),
    *(Call(name, X) for name in ("i0e", "i1", "i1e", "angle", "conj")),
    *(Call(name, X) for name in ("logsigmoid", "softsign", "tanh_shrink")),
    *(Call(name, X, 0.7) for name in ("celu", "hardshrink", "softshrink")),
    *(Call(name, X, 0.7, 1.2) for name in ("selu", "stanh")),
    *(Call(name, X, Y) for name in ("atan2", "fmax", "fmin", "heaviside", "nextafter")),
    *twice("acosh", floats(3, low=1)),
    *twice("round", X, 1),
    Call("trunc_", X),
    Call("lerp_", X, Y, CHANCES),
    *twice("logit", CHANCES, 0.2),
    *twice("polygamma", X, 1),
    *twice("gammaincc", POSITIVE, CHANCES),
    *each("copysign trunc_divide", X, Y),
    *each("bitwise_left_shift bitwise_right_shift", BITS, OTHER_BITS, False),
    *each("hardtanh thresholded_relu", X, -0.5, 1.0),
    Call("maxout", IMAGE, 2, 1),
    Call("rrelu", X, 0.1, 0.3, True),
    Call("gumbel_softmax", X, 0.5, True, -1, compare="shapes"),
]

STATISTICS = [
    *(Call(name, CUBE, [0, 2], True) for name in ("amax", "amin")),
    *(Call(name, X, 1, I32) for name in ("cummax", "cummin")),
    *(Call(name, CUBE, [2], True, "min") for name in ("median", "nanmedian")),
    Call("nansum", X, [1], F64, True),
    Call("reduce_as", X, ROW),
    Call("trace", CUBE, 1, 1, 2),
    Call("dist", X, ROW, 3.0),
    *twice("renorm", X, 2.0, 0, 1.0),
    Call("is_empty", X),
    *twice("cumprod", X, 1, True, False),
    Call("cumsum", X, 1, False, False, True),
    Call("logcumsumexp", X, 1, False, False, True),
    Call("kthvalue", CUBE, 2, 1, False),
    Call("mode", BITS, 1, True),
    Call("searchsorted", tensor([-1, 0, 1]), X, True, False),
    Call("histogram", X, Y, 3, -1.0, 1.0, False),
    Call("bincount", integers([2, 0, 2]), ROW, 4),
    Call(
        "top_p_sampling", CHANCES, tensor([1, 1]), None, None, 3, 0, "truncated", compare="nothing"
    ),
]

_DEFINITE, _SWAPS = tensor([[4, 1], [1, 3]]), integers([2, 2], "int32")
LINEAR_ALGEBRA = [
    *twice("addmm", Y, _DEFINITE, X, 0.5, 2.0),
    *twice("baddbmm", CUBE, floats(2, 3, 3), CUBE, 0.5, 2.0),
    Call("multi_dot", [_DEFINITE, X, ROW]),
    Call("bilinear", X, floats(2, 4), CUBE, None),
    *(Call(name, _DEFINITE, X) for name in ("kron", "solve")),
    Call("cross", X, Y, 9),
    *(Call(name, _DEFINITE) for name in ("inverse", "det", "slogdet", "slogdet_v2", "svdvals")),
    *(Call(name, _DEFINITE, True) for name in ("cholesky", "lu")),
    Call("matrix_power", _DEFINITE, -3),
    Call("triangular_solve", _DEFINITE, X, False, True, False),
    Call("cholesky_solve", X, _DEFINITE, True),
    Call("lu_unpack", X, _SWAPS, True, True),
    Call("lu_solve", X, _DEFINITE, _SWAPS, "T"),
    Call("qr", CUBE, "reduced"),
    Call("svd", X, True, compare="shapes"),
    Call("eigh", _DEFINITE, "L", results=1),
    Call("eigvalsh", _DEFINITE, "U", True, results=1),
    Call("lstsq", X, Y, 1e-6, "gelsy", results=1),
    Call("matrix_rank", _DEFINITE, 3.0, False, True),
    Call("matrix_rank_tol", _DEFINITE, tensor(3), False, False),
    Call("matrix_rank_atol_rtol", _DEFINITE, tensor(0), tensor(0.9), False),
]

CALLS = [
    *FUNCTIONS, *STATISTICS, *LINEAR_ALGEBRA,
    *ELEMENTWISE, *CREATION, *RANDOM, *LAYOUT, *INDEXING, *REDUCTIONS, *PRODUCTS, *IMAGES,
    *NORMS_AND_LOSSES, *AMP, *COLLECTIVES, *LEGACY,
    *VISION, *DETECTION,
]  # fmt: skip
