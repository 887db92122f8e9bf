"""Matrix products and attention."""

from tests.ops.samples.table import NO_CPU_KERNEL, T3, F, M, V, misuse, row

row("matmul", lambda p, x, y: x @ y, M, (4, 5))
row("matmul transposed", lambda p, x, y: p.matmul(x, y, True, True), (2, 4, 3), (5, 4))
row("matmul broadcast", lambda p, x, y: x @ y, (1, 3, 4), (3, 4, 2))
row("matmul of vectors", lambda p, x, v: (x @ v, v @ v, p.matmul(v, x, transpose_y=True)), T3, V)
row("mv", lambda p, x, y: p._C_ops.mv(x, y), (3, 4), (4,))
row("dot", lambda p, x, y: p._C_ops.dot(x, y), M, M)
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
)
row(
    "attention",
    lambda p, *qkv: F(p).scaled_dot_product_attention(*qkv, is_causal=True),
    *[(1, 3, 2, 4)] * 3,
)
row(
    "rotary",
    lambda p, q, k: p.incubate.nn.functional.fused_rotary_position_embedding(q, k),
    *[(1, 3, 2, 4)] * 2,
    **NO_CPU_KERNEL,
)

misuse("matmul of unfit shapes", lambda p, x, y: x @ y, M, M)
misuse("matmul of unfit batches", lambda p, x, y: x @ y, T3, (3, 4, 2))
misuse("matmul of a scalar", lambda p, x, y: p.matmul(x, y), (), V)
misuse("mv of matrices", lambda p, x, y: p._C_ops.mv(x, y), M, (4, 2))
misuse("dot of two shapes", lambda p, x, y: p._C_ops.dot(x, y), M, (4,), in_paddle="RuntimeError")
misuse("bmm of matrices", lambda p, x, y: p.bmm(x, y), M, (4, 2))
misuse("linear with an unfit weight", lambda p, *xs: F(p).linear(*xs), M, (3, 5), (5,))
misuse("linear with an unfit bias", lambda p, *xs: F(p).linear(*xs), M, (4, 5), V)
