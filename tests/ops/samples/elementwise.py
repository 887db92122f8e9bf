"""Functions of one element at a time."""

from tests.ops.samples.table import IMAGE, POSITIVE, T3, F, M, V, ints, misuse, row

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
row("add_n with a 0-D term", lambda p, x, y: p.add_n([x.sum(), y]), M, (1,))
row("where", lambda p, x, y: p.where(x > 0, x, y), M, V)
row("masked_fill", lambda p, x: p.masked_fill(x, x > 0, 3.0), M)
row("all alike", lambda p, x: (p.allclose(x, x + 1e-9), p.equal_all(x, x + 1)), M)
row("isclose", lambda p, x: p.isclose(x, x + 1e-9), M)
row("cast", lambda p, x: (x.astype("float64"), (x * 3).astype("int32"), p.assign(x)), M)
row("acos", lambda p, x: p._C_ops.acos(x), M, between=(-0.9, 0.9))
row("trunc", lambda p, x: p._C_ops.trunc(x), M)
row("lerp", lambda p, x, y: p._C_ops.lerp(x, y, p.full([], 0.25, x.dtype)), M, V)
row("mish", lambda p, x: p._C_ops.mish(x, 20), M, between=(-6, 30))
row("prelu", lambda p, x, w: p._C_ops.prelu(x, w, "NCHW", "all"), M, (1,))
row("prelu by channel", lambda p, x, w: p._C_ops.prelu(x, w, "NCHW", "channel"), IMAGE, V)
row("prelu, channels last", lambda p, x, w: p._C_ops.prelu(x, w, "NHWC", "channel"), IMAGE, (5,))
row("prelu by element", lambda p, x, w: p._C_ops.prelu(x, w, "NCHW", "element"), T3, (1, 3, 4))
misuse("prelu, too few slopes", lambda p, x, w: p._C_ops.prelu(x, w, "NCHW", "channel"), M, (3,))

misuse("add without a common shape", lambda p, x, y: x + y, M, (3,))
misuse("add a float to an integer", lambda p, x: x + ints(p, [1, 2, 3, 4]), M, raises=TypeError)
misuse(
    "integer division by zero",
    lambda p: ints(p, [1, 2]) // ints(p, [1, 0]),
    in_paddle="EnforceNotMet",
)
misuse("clip to nothing", lambda p, x: p.clip(x, 1.0, -1.0), M)
misuse("add_n of two shapes", lambda p, x, y: p.add_n([x, y]), M, (4, 3))
misuse("swiglu of an odd width", lambda p, x: F(p).swiglu(x), (2, 3))
misuse("softmax along no axis", lambda p, x: F(p).softmax(x, 2), M)
