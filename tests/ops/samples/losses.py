"""Losses."""

from tests.ops.samples.table import CHANCES, T3, F, M, ints, misuse, row

row("cross_entropy", lambda p, x: F(p).cross_entropy(x, ints(p, [0, 3, 1])), M)
row("ignored labels", lambda p, x: F(p).cross_entropy(x, ints(p, [0, 3, 1]), ignore_index=3), M)
row(
    "weighted classes",
    lambda p, x: F(p).cross_entropy(x, ints(p, [0, 3, 1]), p.arange(1, 5).astype(x.dtype)),
    M,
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

misuse("too few labels", lambda p, x: F(p).cross_entropy(x, ints(p, [0, 1])), M)
misuse(
    "a label of no class",
    lambda p, x: F(p).cross_entropy(x, ints(p, [0, 4, 1])),
    M,
    in_paddle="IndexError",
)
misuse("an unknown reduction", lambda p, x, y: F(p).mse_loss(x, y, "most"), M, M)
misuse("chances above 1", lambda p, x: F(p).binary_cross_entropy(x + 4, x * 0), M)
misuse(
    "labels of another shape", lambda p, *xs: F(p).binary_cross_entropy_with_logits(*xs), M, (4, 3)
)
