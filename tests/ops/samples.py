"""One row for each way of calling an op. `p` is simamp's paddle, or the real one."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest

from simamp.arithmetic.random import Stream


@dataclass
class Sample:
    name: str
    call: Callable
    shapes: tuple
    #: The range that float inputs are drawn from.
    between: tuple = (-2.0, 2.0)
    #: Why a generic test does not apply, by the test's name.
    without: dict = field(default_factory=dict)

    def arrays(self, dtype="float32"):
        low, high = self.between
        draws = (Stream(7, index).uniform(shape) for index, shape in enumerate(self.shapes))
        return [np.asarray(low + (high - low) * x.astype("float64"), dtype) for x in draws]

    def results(self, p, *tensors):
        result = self.call(p, *tensors)
        return [
            x for x in (result if isinstance(result, list | tuple) else [result]) if x is not None
        ]


SAMPLES = []
POSITIVE, CHANCES = (0.3, 2.5), (0.1, 0.9)
M, V, T3, IMAGE = (3, 4), (4,), (2, 3, 4), (2, 4, 6, 5)
COMPOSED = {"statistics": "simamp composes it of other ops than Paddle does"}
RANDOM = {"oracle": "random numbers are simamp's own", "gradient": "it draws anew at each call"}
BY_VALUE = {"static": "its shape depends on the values"}
NO_CPU_KERNEL = {"oracle": "the CPU wheel has no such kernel"}


def row(name, call, *shapes, between=(-2.0, 2.0), **without):
    SAMPLES.append(Sample(name, call, shapes, between, without))


def F(p):
    return p.nn.functional


def ints(p, values):
    return p.to_tensor(np.array(values, "int64"))


def assigned(x, key, value):
    x = x * 1
    x[key] = value
    return x


for _name in [
    "exp",
    "expm1",
    "sin",
    "cos",
    "tanh",
    "erf",
    "square",
    "abs",
    "sign",
    "floor",
    "ceil",
    "round",
    "sigmoid",
    "neg",
    "isnan",
    "isinf",
    "isfinite",
]:
    row(_name, lambda p, x, name=_name: getattr(p, name)(x), M)
for _name in ["log", "log1p", "log2", "log10", "sqrt", "rsqrt", "reciprocal"]:
    row(_name, lambda p, x, name=_name: getattr(p, name)(x), M, between=POSITIVE)
for _name in [
    "relu",
    "relu6",
    "silu",
    "swish",
    "hardswish",
    "hardsigmoid",
    "leaky_relu",
    "elu",
    "softplus",
    "gelu",
    "softmax",
    "log_softmax",
    "swiglu",
]:
    row(_name, lambda p, x, name=_name: getattr(F(p), name)(x), M, between=(-7.0, 7.0))
row("gelu by tanh", lambda p, x: F(p).gelu(x, approximate=True), (2, 8))
row("softmax down columns", lambda p, x: F(p).softmax(x, 0), M)
row("swiglu of two", lambda p, x, y: F(p).swiglu(x, y), M, M)

for _name in [
    "add",
    "subtract",
    "multiply",
    "maximum",
    "minimum",
    "equal",
    "not_equal",
    "less_than",
    "less_equal",
    "greater_than",
    "greater_equal",
]:
    row(_name, lambda p, x, y, name=_name: getattr(p, name)(x, y), (2, 3, 1), M)
for _name in ["divide", "pow", "floor_divide", "remainder"]:
    row(_name, lambda p, x, y, name=_name: getattr(p, name)(x, y), M, V, between=POSITIVE)
for _name in [
    "logical_and",
    "logical_or",
    "logical_xor",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
]:
    row(_name, lambda p, x, y, name=_name: getattr(p, name)(x > 0, y > 0), M, M)
row("not", lambda p, x: (p.logical_not(x > 0), ~(x > 0)), M)
row(
    "with numbers",
    lambda p, x: (x + 2, 3 - x, x * 0.1, -x, x / 3, 2 / x, x**2.5, 2**x),
    M,
    between=POSITIVE,
)
row(
    "integers",
    lambda p: (
        ints(p, [7, -7]) // 2,
        ints(p, [7, -7]) % 3,
        ints(p, [7, 2]) / 2,
        ints(p, [7, 2]) * 0.5,
    ),
)
row("0-d operand", lambda p, x, y: x * y, M, ())
row("scale", lambda p, x: p.scale(x, 3.0, 0.5, bias_after_scale=False), M)
row("increment", lambda p, x: p.increment(x.detach() * 1), (1,))
row("in place", lambda p, x, y: (x * 1).add_(y).scale_(2.0).subtract_(y), M, M)
row("clip", lambda p, x: p.clip(x, -0.5, 1.0), M)
row("add_n", lambda p, *xs: p.add_n(list(xs)), M, M, M)
row("where", lambda p, x, y: p.where(x > 0, x, y), M, V)
row("masked_fill", lambda p, x: p.masked_fill(x, x > 0, 3.0), M)
row("isclose", lambda p, x: p.isclose(x, x + 1e-9), M)
row("cast", lambda p, x: (x.astype("float64"), (x * 3).astype("int32"), p.assign(x)), M)

row("sum", lambda p, x: (x.sum(), x.sum([0, 2]), x.sum(-1, keepdim=True), (x > 0).sum()), T3)
row("mean", lambda p, x: (x.mean(), x.mean(1)), T3)
row("prod", lambda p, x: p.prod(x, 1), M, between=POSITIVE)
row("extremes", lambda p, x: (x.max(), x.min(1), x.argmax(), p.argmin(x, 1, keepdim=True)), T3)
row("all and any", lambda p, x: ((x > 0).all(1), (x > 0).any()), M)
row("logsumexp", lambda p, x: p.logsumexp(x, 1), M)
row("cumsum", lambda p, x: (p.cumsum(x, 1), p.cumsum(x)), M)
row("norm", lambda p, x: (p.norm(x, 2, 1), p.norm(x, 1, 0), p.norm(x, 3, 1)), M)
row("var", lambda p, x: (p.var(x, 1), p.std(x)), M, **COMPOSED)
row("normalize", lambda p, x: F(p).normalize(x), M)
row("sort", lambda p, x: (p.sort(x, descending=True), p.argsort(x, 0), *p.topk(x, 2)), M)

row("reshape", lambda p, x: (x.reshape([0, -1]), x.flatten(1), x.unsqueeze([0, -1]).squeeze(0)), T3)
row("transpose", lambda p, x: x.transpose([2, 0, 1]), T3)
row(
    "expand",
    lambda p, x, y: (x.expand([2, -1, 4]), p.expand_as(x, y.detach()), p.tile(x, [2, 1, 3])),
    (3, 1),
    M,
)
row("roll", lambda p, x: (p.roll(x, 1, 1), p.roll(x, -5), p.flip(x, [0])), M)
row("triangles", lambda p, x: (p.tril(x, 1), p.triu(x)), T3)
row("concat", lambda p, x, y: p.concat([x, y], -1), M, (3, 2))
row("stack", lambda p, x, y: p.stack([x, y], 1), M, M)
row("split", lambda p, x: (*p.split(x, [1, -1], 1), p.chunk(x, 2, 1)[0]), M)
row("unstack", lambda p, x: (*p.unstack(x, 1), p.unbind(x)[1]), M)
row("meshgrid", lambda p, x, y: p.meshgrid(x, y), (3,), V, **COMPOSED)
row("pad every axis", lambda p, x: F(p).pad(x, [1, 0, 2, 1], value=0.5), M)
for _mode in ["constant", "reflect", "replicate", "circular"]:
    row(f"pad {_mode}", lambda p, x, mode=_mode: F(p).pad(x, [1, 2, 0, 1], mode), (1, 2, 3, 4))

row("slices", lambda p, x: (x[1], x[:, 1:, -1], x[..., ::2], x[None, 0, :, None]), T3)
row(
    "index tensors",
    lambda p, x: (x[ints(p, [1, 1, 0]), :, ints(p, [0, 0, 3])], x[:, [2, 0]]),
    T3,
    **COMPOSED,
)
row(
    "mask",
    lambda p, x: (x[x > 0], p.masked_select(x, x < 0), p.nonzero(x > 0)),
    M,
    **COMPOSED,
    **BY_VALUE,
)
row("assign to a slice", lambda p, x, y: assigned(x, (slice(1, None), ...), y), M, V, **COMPOSED)
row("assign by index", lambda p, x: assigned(x, ints(p, [2, 0]), 5.0), M, **COMPOSED)
row(
    "gather",
    lambda p, x: (p.gather(x, ints(p, [2, 0, 2])), p.index_select(x, ints(p, [3, 3]), 1)),
    M,
)
row("gather_nd", lambda p, x: p.gather_nd(x, ints(p, [[0, 1], [1, 2], [0, 1]])), T3)
row("take_along_axis", lambda p, x: p.take_along_axis(x, ints(p, [[0], [3], [3]]), 1), M)
row("embedding", lambda p, w: F(p).embedding(ints(p, [[0, 2], [2, 1]]), w, padding_idx=1), M)
row("one_hot", lambda p: F(p).one_hot(ints(p, [0, 3, 1]), 4))

row(
    "filled", lambda p, x: (p.full([2], 0.1), p.ones([1], "int32"), p.zeros_like(x), p.eye(2, 3)), M
)
row("ranges", lambda p: (p.arange(5), p.arange(1, 2, 0.25), p.linspace(0, 1, 7)), **COMPOSED)
row("measures", lambda p, x: (p.shape(x), p.numel(x)), M)
row(
    "random",
    lambda p, x: (
        p.rand([3]),
        p.randn([3]),
        p.randint(5, shape=[3]),
        p.randperm(4),
        p.bernoulli(x),
    ),
    M,
    between=CHANCES,
    **RANDOM,
)
row("dropout", lambda p, x: (F(p).dropout(x, 0.3), F(p).dropout(x, 0.5, axis=0)), M, **RANDOM)
row(
    "dropout at inference",
    lambda p, x: F(p).dropout(x, 0.3, training=False, mode="downscale_in_infer"),
    M,
)

row("matmul", lambda p, x, y: x @ y, M, (4, 5))
row("matmul transposed", lambda p, x, y: p.matmul(x, y, True, True), (2, 4, 3), (5, 4))
row("matmul broadcast", lambda p, x, y: x @ y, (1, 3, 4), (3, 4, 2))
row("matmul of vectors", lambda p, x, v: (x @ v, v @ v, p.matmul(v, x, transpose_y=True)), T3, V)
row("bmm", lambda p, x, y: p.bmm(x, y), T3, (2, 4, 2))
row("outer", lambda p, x, y: p.outer(x, y), (3,), V)
row("linear", lambda p, x, w, b: F(p).linear(x, w, b), T3, (4, 5), (5,))
row(
    "einsum",
    lambda p, x, y: (
        p.einsum("bij,kj->bki", x, y),
        p.einsum("...ij,ij", x, y),
        p.einsum("bij->j", x),
    ),
    T3,
    M,
    **COMPOSED,
)
row(
    "attention",
    lambda p, *qkv: F(p).scaled_dot_product_attention(*qkv, is_causal=True),
    *[(1, 3, 2, 4)] * 3,
    **COMPOSED,
)
row(
    "rotary",
    lambda p, q, k: p.incubate.nn.functional.fused_rotary_position_embedding(q, k),
    *[(1, 3, 2, 4)] * 2,
    **NO_CPU_KERNEL,
)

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


def batch_norm(p, x, scale, bias, training):
    wide = "float64" if x.dtype == p.float64 else "float32"
    mean, variance = p.full([4], 0.25, wide), p.full([4], 1.5, wide)
    return F(p).batch_norm(x, mean, variance, scale.astype(wide), bias.astype(wide), training)


row("batch_norm", lambda p, *xs: batch_norm(p, *xs, True), (2, 4, 3, 2), V, V)
row("batch_norm at inference", lambda p, *xs: batch_norm(p, *xs, False), (2, 4, 3, 2), V, V)
row(
    "layer_norm",
    lambda p, x, g, b: (F(p).layer_norm(x, 4, g, b), F(p).layer_norm(x, [3, 4])),
    T3,
    V,
    V,
)
row("group_norm", lambda p, x, g, b: F(p).group_norm(x, 2, weight=g, bias=b), (2, 4, 3, 2), V, V)
row("instance_norm", lambda p, x, g, b: F(p).instance_norm(x, weight=g, bias=b), (2, 4, 3, 2), V, V)
row(
    "rms_norm",
    lambda p, x, g: p.incubate.nn.functional.fused_rms_norm_ext(x, g)[0],
    T3,
    V,
    **NO_CPU_KERNEL,
)

row("cross_entropy", lambda p, x: F(p).cross_entropy(x, ints(p, [0, 3, 1])), M)
row("ignored labels", lambda p, x: F(p).cross_entropy(x, ints(p, [0, 3, 1]), ignore_index=3), M)
row(
    "weighted classes",
    lambda p, x: F(p).cross_entropy(x, ints(p, [0, 3, 1]), p.arange(1, 5).astype(x.dtype)),
    M,
    **COMPOSED,
)
row(
    "classes in the middle",
    lambda p, x: F(p).cross_entropy(x, ints(p, [[0, 1, 2, 0]] * 2), reduction="none", axis=1),
    T3,
)
row(
    "smoothed labels",
    lambda p, x: F(p).cross_entropy(x, ints(p, [0, 3, 1]), label_smoothing=0.25),
    M,
)
row(
    "from probabilities",
    lambda p, x: F(p).cross_entropy(x, ints(p, [0, 3, 1]), use_softmax=False),
    M,
    between=CHANCES,
)
row(
    "regression losses",
    lambda p, x, y: (F(p).mse_loss(x, y), F(p).l1_loss(x, y), F(p).smooth_l1_loss(x, y, "sum")),
    M,
    M,
)
row(
    "binary cross entropy",
    lambda p, x: F(p).binary_cross_entropy(x, p.full(M, 0.25, x.dtype)),
    M,
    between=CHANCES,
)
row(
    "with logits",
    lambda p, x: F(p).binary_cross_entropy_with_logits(x, p.full(M, 0.25, x.dtype)),
    M,
)
row("label_smooth", lambda p, x: F(p).label_smooth(x), M)


def samples_for(test):
    return [
        pytest.param(sample, id=sample.name) for sample in SAMPLES if test not in sample.without
    ]


def weighted_total(p, results):
    """A scalar in which each element of each float result has a weight of its own."""
    total = None
    for index, result in enumerate(results):
        if not result.stop_gradient and result.dtype in (
            p.float32,
            p.float64,
            p.float16,
            p.bfloat16,
        ):
            weights = p.to_tensor(Stream(8, index).uniform(tuple(result.shape)) + 0.5).astype(
                result.dtype
            )
            term = (result * weights).sum().astype("float64")
            total = term if total is None else total + term
    return total
