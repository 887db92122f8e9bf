"""The rarer elementwise functions and activations."""

from tests.ops.samples.table import CHANCES, POSITIVE, RANDOM, F, M, V, ints, misuse, row

row("circular functions", lambda p, x: (p.tan(x), p.asin(x), p.atan(x)), M, between=(-0.9, 0.9))
row("hyperbolic functions", lambda p, x: (p.sinh(x), p.cosh(x), p.asinh(x)), M)
row("area functions", lambda p, x: (p.acosh(x + 1), p.atanh(x)), M, between=CHANCES)
row("atan2", lambda p, y, x: p.atan2(y, x), M, M)
row("quantiles", lambda p, x: (p.erfinv(x), p.logit(x), p.logit(x, 0.3)), M, between=CHANCES)
row(
    "gamma functions",
    lambda p, x: (p.lgamma(x), p.gammaln(x), p.digamma(x), p.polygamma(x, 2)),
    M,
    between=POSITIVE,
)
row("gammaincc", lambda p, x: p._C_ops.gammaincc(p.full_like(x, 1.5), x), M, between=POSITIVE)
row("Bessel functions", lambda p, x: (p.i0(x), p.i0e(x), p.i1(x), p.i1e(x)), M)
row("real numbers as complex ones", lambda p, x: (p.angle(x), p.conj(x)), M)
row("signs and steps", lambda p, x, y: (p.copysign(x, y), p.heaviside(x, y)), M, V)
row("fmax and fmin", lambda p, x, y: (p.fmax(x, y), p.fmin(x, y)), M, V)
row("nextafter", lambda p, x, y: (p.nextafter(x, y), x * y), M, M, gradient="it has none")
row("divide toward zero", lambda p, x, y: (p.divide(x, y, rounding_mode="trunc"), x + y), M, M)
row("round to decimals", lambda p, x: (p.round(x, 1), p.round(x * 30, -1)), M)
row(
    "shifts",
    lambda p: [
        shift(ints(p, [-8, -8, -8, 9]), ints(p, [1, 70, -1, 2]), is_arithmetic)
        for shift in (p.bitwise_left_shift, p.bitwise_right_shift)
        for is_arithmetic in (True, False)
    ],
)
misuse("fmax of shapes that differ", lambda p, x, y: p.fmax(x, y), M, (3,))
misuse("shift of floats", lambda p, x: p.bitwise_left_shift(x, x), M, in_paddle="RuntimeError")

row("celu and selu", lambda p, x: (F(p).celu(x, 0.7), F(p).selu(x)), M)
row("shrinks", lambda p, x: (F(p).hardshrink(x), F(p).softshrink(x), F(p).tanhshrink(x)), M)
row("thresholds", lambda p, x: (F(p).hardtanh(x), F(p).thresholded_relu(x, 0.3, -1.0)), M)
row("squashes", lambda p, x: (F(p).log_sigmoid(x), F(p).softsign(x), p.stanh(x)), M)
row("maxout", lambda p, x: (F(p).maxout(x, 2), F(p).maxout(x, 3, -1)), (1, 4, 2, 3))
row("rrelu at inference", lambda p, x: F(p).rrelu(x, training=False), M)
row(
    "random activations",
    lambda p, x: (F(p).rrelu(x), F(p).gumbel_softmax(x, 0.5), F(p).gumbel_softmax(x, hard=True)),
    M,
    **RANDOM,
)
misuse("celu of integers", lambda p: F(p).celu(ints(p, [1])), in_paddle="RuntimeError")
misuse("maxout of uneven groups", lambda p, x: F(p).maxout(x, 3), (1, 4, 2, 3))
misuse("gumbel_softmax at no temperature", lambda p, x: F(p).gumbel_softmax(x, 0.0), M)
