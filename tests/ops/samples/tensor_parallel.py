"""On one rank. tests/oracle/test_tensor_parallel.py runs them among several."""

from tests.ops.samples.table import T3, M, ints, misuse, row

NEEDS_CARDS = {"oracle": "the CPU wheel's kernels only raise", "static": "it is a collective call"}


def cross_entropy(p, x):
    return p._C_ops.c_softmax_with_cross_entropy(x, ints(p, [[1], [-100], [3]]), -100, 0, 0, 1)[1]


row("c_embedding", lambda p, w: p._C_ops.c_embedding(w, ints(p, [[0, 3, 4], [3, 2, 7]]), 2, 8), M)
row("c_softmax_with_cross_entropy", cross_entropy, M, **NEEDS_CARDS)
row(
    "c_identity and c_split",
    lambda p, x: p._C_ops.c_split(p._C_ops.c_identity(x.detach(), 0, True, True), 1, 2, 0, True),
    T3,
    oracle=NEEDS_CARDS["oracle"],
    gradient="Paddle has no gradient for them",
)
row(
    "c_concat and mp_allreduce_sum",
    lambda p, x: p._C_ops.c_concat(p._C_ops.mp_allreduce_sum(x, 0), 0, 1, 0, True, True),
    M,
    **NEEDS_CARDS,
)
misuse(
    "c_embedding of floats",
    lambda p, w: p._C_ops.c_embedding(w, w, 0, 8),
    M,
    in_paddle="RuntimeError",
)
