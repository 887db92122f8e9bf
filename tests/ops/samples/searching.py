"""Ops whose shapes depend on the values."""

from tests.ops.samples.table import BY_VALUE, T3, M, ints, misuse, row

row("nonzero", lambda p, x: p.nonzero(x > 0), T3, **BY_VALUE)
row(
    "unique",
    lambda p, x: (x.floor().unique(), *p.unique(x.floor(), True, True, True)),
    T3,
    **BY_VALUE,
)
row(
    "unique along an axis",
    lambda p: [
        result
        for axis in (0, -1)
        for result in p.unique(
            ints(p, [[2, 1, 2], [1, 5, 1], [2, 1, 2], [2, 0, 2]]), True, True, True, axis, "int32"
        )
    ],
    **BY_VALUE,
)
misuse("unique along a missing axis", lambda p, x: p.unique(x, axis=2), M)
