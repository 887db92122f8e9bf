"""The rarer reductions, scans, order statistics and counts."""

from tests.ops.samples.table import (
    BY_VALUE,
    CHANCES,
    NO_CPU_KERNEL,
    RANDOM,
    T3,
    M,
    V,
    ints,
    misuse,
    row,
)

TIED = [[3, 1, 1, 3, 2], [2, 2, 5, 2, 5]]


def holed(p, x):
    return p.where(x > 1, p.full_like(x, float("nan")), x)


row("amax and amin", lambda p, x: (p.amax(p.concat([x, x]), 0), p.amin(x, [0, 2], True)), T3)
row("nansum", lambda p, x: p._C_ops.nansum(holed(p, x), [1], x.dtype, False), M)
row("reduce_as", lambda p, x, like: p.reduce_as(x, like), T3, (3, 1))
row("trace", lambda p, x: (p.trace(x), p.trace(x, -1, 2, 1)), T3)
row("dist", lambda p, x, y: [p.dist(x, y, order) for order in (2, 1, float("inf"))], M, V)
row("renorm", lambda p, x: p.renorm(x, 3.0, 1, 2.5), T3)
row("is_empty", lambda p, x: p.is_empty(x), M)
misuse("trace along one axis", lambda p, x: p._C_ops.trace(x, 0, 1, 1), M)

row("cumprod", lambda p, x: (p.cumprod(x, 0), p._C_ops.cumprod(x, 1, True, True)), (2, 5))
row("cumsum of what follows", lambda p, x: p._C_ops.cumsum(x, 1, False, True, True), M)
row("logcumsumexp", lambda p, x: (p.logcumsumexp(x, 0), p.logcumsumexp(x)), M)
row("running extremes", lambda p, x: (*p.cummax(x, 0), *p.cummin(x, -1, "int32")), M)

row("kthvalue and mode", lambda p, x: (*p.kthvalue(x, 2, 1, True), *p.mode(x)), T3)
row("mode of ties", lambda p: (*p.mode(ints(p, TIED)), *p.cummax(ints(p, TIED), 1)))
row("median", lambda p, x: (p.median(x), p.median(x, 1), *p.median(x, 2, True, "min")), T3)
row(
    "nanmedian",
    lambda p, x: (p.nanmedian(holed(p, x), [0, 2]), *p.nanmedian(holed(p, x), 2, mode="min")),
    T3,
)
row(
    "searchsorted",
    lambda p, x, y: (
        p.searchsorted(x.sort(), y),
        p.searchsorted(ints(p, [1, 2, 2, 3, 4]), ints(p, TIED), True, True),
    ),
    M,
    (3, 2),
)
row(
    "histogram",
    lambda p, x, w: (p.histogram(x, 4), p.histogram(x, 3, -1.0, 1.0, w, True)),
    M,
    M,
    gradient="it has none",
    shape="with weights it gives float32, whatever it takes",
)
row(
    "bincount",
    lambda p, w: (p.bincount(ints(p, [3, 1, 1, 0])), p.bincount(ints(p, [3, 1, 1, 0]), w, 6)),
    V,
    **BY_VALUE,
)
misuse("kthvalue of too few", lambda p, x: p.kthvalue(x, 5), M)
misuse("bincount of a negative number", lambda p: p.bincount(ints(p, [1, -1])))

row(
    "top_p_sampling",
    lambda p, x, mass: p.tensor.top_p_sampling(x / 2, mass, k=2, return_top=True),
    M,
    (3, 1),
    between=CHANCES,
    **RANDOM | NO_CPU_KERNEL,
)
