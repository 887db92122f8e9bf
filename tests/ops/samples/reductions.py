"""Reductions, scans and sorting."""

from tests.ops.samples.table import POSITIVE, T3, F, M, ints, misuse, row

row("sum", lambda p, x: (x.sum(), x.sum([0, 2]), x.sum(-1, keepdim=True), (x > 0).sum()), T3)
row("mean", lambda p, x: (x.mean(), x.mean(1)), T3)
row("prod", lambda p, x: p.prod(x, 1), M, between=POSITIVE)
row("extremes", lambda p, x: (x.max(), x.min(1), x.argmax(), p.argmin(x, 1, keepdim=True)), T3)
row("all and any", lambda p, x: ((x > 0).all(1), (x > 0).any()), M)
row("logsumexp", lambda p, x: p.logsumexp(x, 1), M)
row("cumsum", lambda p, x: (p.cumsum(x, 1), p.cumsum(x)), M)
row("norm", lambda p, x: (p.norm(x, 2, 1), p.norm(x, 1, 0), p.norm(x, 3, 1)), M)
row("var", lambda p, x: (p.var(x, 1), p.std(x)), M)
row(
    "var as one op",
    lambda p, x: (p._C_ops.var(x, [1], True, False, 0.0), p._C_ops.std(x, [0], False, True, 1.0)),
    M,
)
row("normalize", lambda p, x: F(p).normalize(x), M)
row("sort", lambda p, x: (p.sort(x, descending=True), p.argsort(x, 0), *p.topk(x, 2)), M)
row(
    "clip_by_norm",
    lambda p, x: [p._C_ops.clip_by_norm(x, limit) for limit in (1.5, 99.0)],
    M,
    gradient="it has none, and no float64 kernel",
)
misuse("clip_by_norm to nothing", lambda p, x: p._C_ops.clip_by_norm(x, 0.0), M)
row("accuracy", lambda p, x: p._C_ops.accuracy(*x.topk(2), ints(p, [[0], [1], [3]])), M)
misuse("accuracy of flat labels", lambda p, x: p._C_ops.accuracy(*x.topk(2), ints(p, [0, 1, 3])), M)

misuse("sum along no axis", lambda p, x: x.sum(2), M)
misuse("mean along no axis", lambda p, x: x.mean(-3), M)
misuse("argmax along no axis", lambda p, x: x.argmax(2), M)
misuse("cumsum along no axis", lambda p, x: p.cumsum(x, 2), M, in_paddle="IndexError")
misuse("topk of too many", lambda p, x: p.topk(x, 5), M)
