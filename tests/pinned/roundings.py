"""Ops on inputs large enough to show one moved rounding, or the switch to another algorithm.

A change in the last float32 bit reaches a float16 result once in some thousand elements, so the
samples' dozen elements would miss it.
"""

from tests.ops.samples import SAMPLES
from tests.ops.samples.table import POSITIVE, F, M, Sample, ints
from tests.pinned.digests import DTYPES, digest
from tests.pinned.ops import forward_and_backward

KEYS, COLUMNS = ["sample", "dtype"], ["cpu@1", "a100@1", "xpu3@1"]
WIDE, ROW, CUBE, IMAGES = (24, 130), (130,), (6, 10, 66), (3, 4, 11, 10)
BY_NAME = {sample.name: sample for sample in SAMPLES}
LARGE = []


def enlarge(names, *shapes):
    for name in names.split(", "):
        LARGE.append(Sample(name, BY_NAME[name].call, shapes, BY_NAME[name].between))


def add(name, call, *shapes, between=(-4.0, 4.0)):
    LARGE.append(Sample(name, call, shapes, between))


def labels(p, count, classes):
    return ints(p, [7 * index % classes for index in range(count)])


enlarge("exp, expm1, sin, cos, tanh, erf, square, sigmoid, log, log1p, log2, log10, sqrt", WIDE)
enlarge("rsqrt, reciprocal, relu6, silu, swish, hardswish, hardsigmoid, leaky_relu, elu", WIDE)
enlarge("softplus, gelu, swiglu, with numbers, scale, clip, log_softmax, logsumexp", WIDE)
enlarge("softmax down columns, cumsum, norm, var, normalize, label_smooth", WIDE)
enlarge("add, subtract, multiply, maximum, divide, pow, remainder, floor_divide", WIDE, ROW)
enlarge("swiglu of two, regression losses, in place", WIDE, WIDE)
enlarge("add_n", WIDE, WIDE, WIDE)
enlarge("0-d operand", WIDE, ())
enlarge("sum, mean", CUBE)
enlarge("prod", (130, 6))
enlarge("dropout, dropout at inference", WIDE)
enlarge("matmul", (9, 70), (70, 11))
enlarge("matmul broadcast", (1, 9, 20), (5, 20, 7))
enlarge("bmm", (3, 9, 20), (3, 20, 7))
enlarge("linear", (3, 6, 40), (40, 17), (17,))
enlarge("einsum", (3, 9, 20), (9, 20))
enlarge("attention", *[(2, 9, 2, 12)] * 3)
enlarge("rotary", *[(2, 9, 2, 12)] * 2)
enlarge("conv2d", IMAGES, (5, 4, 3, 3), (5,))
enlarge("depthwise", IMAGES, (8, 1, 3, 3))
enlarge("conv2d_transpose", IMAGES, (4, 2, 3, 2), (4,))
enlarge("avg_pool2d, adaptive pooling, max_pool2d, bilinear, bicubic, nearest", IMAGES)
enlarge("batch_norm, batch_norm at inference, group_norm, instance_norm", IMAGES, (4,), (4,))
enlarge("rms_norm", WIDE, ROW)

for _name in ["add", "subtract", "multiply", "divide", "pow"]:
    add(
        f"{_name}, both broadcast",
        lambda p, x, y, name=_name: getattr(p, name)(x, y),
        (9, 1, 30),
        (11, 30),
        between=POSITIVE,
    )
add("divide, neither broadcast", lambda p, x, y: x / y, WIDE, WIDE)
for _length in [33, 512, 513, 1100]:
    add(f"softmax of {_length}", lambda p, x: F(p).softmax(x), (3, _length))
# Its two kernels differ only in float32's last bits, and the size picks between them.
for _size in [16000, 16004]:
    add(f"gelu by tanh of {_size}", lambda p, x: F(p).gelu(x, True), (_size,))
add("softplus past its threshold", lambda p, x: F(p).softplus(x * 8), WIDE)
add("layer_norm", lambda p, x, g, b: F(p).layer_norm(x, 130, g, b), WIDE, ROW, ROW)
add("layer_norm of 768", lambda p, x, g, b: F(p).layer_norm(x, 768, g, b), (2, 768), (768,), (768,))
add("other norms", lambda p, x: [p.norm(x, order, 1) for order in (0, 0.5, float("inf"))], WIDE)
add("cross_entropy", lambda p, x: F(p).cross_entropy(x, labels(p, 24, 130)), WIDE)
add(
    "soft labels",
    lambda p, x, y: F(p).cross_entropy(x, F(p).softmax(y.detach()), soft_label=True),
    WIDE,
    WIDE,
)
add(
    "from probabilities",
    lambda p, x: F(p).cross_entropy(x, labels(p, 130, 6), use_softmax=False),
    (130, 6),
    between=(0.01, 0.99),
)
add(
    "binary cross entropy",
    lambda p, x, y: F(p).binary_cross_entropy(x, y.detach()),
    WIDE,
    WIDE,
    between=(0.01, 0.99),
)
add(
    "with logits",
    lambda p, x, y: F(p).binary_cross_entropy_with_logits(x, y.detach().abs() / 4),
    WIDE,
    WIDE,
)
add(
    "soft labels from probabilities",
    lambda p, x, y: F(p).cross_entropy(x, y.detach(), soft_label=True, use_softmax=False),
    WIDE,
    WIDE,
    between=(0.01, 0.99),
)
add(
    "with logits, weighted",
    lambda p, x, y: F(p).binary_cross_entropy_with_logits(
        x, y.detach().abs() / 4, pos_weight=y.detach().abs()
    ),
    WIDE,
    WIDE,
)
add("clip to inexact bounds", lambda p, x: p.clip(x, 0.9997, 1.0107), WIDE, between=(0.99, 1.02))
add("hardsigmoid, inexact offset", lambda p, x: F(p).hardsigmoid(x, 0.2, 0.3), WIDE)
add("einsum that sums first", lambda p, x, y: p.einsum("bij,jk->ik", x, y), (5, 6, 7), (7, 4))
add("square of an overflowing gradient", lambda p, x: p.square(x) * 3e4, WIDE, between=(0, 0.5))
add("repeated rows", lambda p, w: F(p).embedding(labels(p, 90, 5), w), (5, 30))
add("repeated indices", lambda p, x: p.gather(x, labels(p, 90, 5)), (5, 30))
add("expand and tile", lambda p, x: (x.expand([40, 3, 4]), p.tile(x, [9, 5])), M)
add("used many times", lambda p, x: x * x + p.tanh(x) * x.exp() - x / 3 + F(p).relu(x), WIDE)


def program(sample, dtype):
    forward_and_backward(sample, sample.arrays(), dtype)


def rows():
    for sample in LARGE:
        for dtype in DTYPES:
            yield (sample.name, dtype), digest, program, sample, dtype
