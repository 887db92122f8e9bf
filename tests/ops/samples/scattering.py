"""Ops that write at positions, and those on diagonals, runs and ids."""

from tests.ops.samples.table import BY_VALUE, POSITIVE, T3, F, M, V, ints, misuse, row

COLUMNS = [[0, 0], [3, 1], [2, 2]]


def put(p, x, y, *modes, include_self=True):
    index = ints(p, COLUMNS)
    return [p._C_ops.put_along_axis(x, index, y, 1, mode, include_self) for mode in modes]


row(
    "scatter",
    lambda p, x, y: (
        p.scatter(x, ints(p, [2, 0]), y),
        p.scatter(x, ints(p, [1, 1]), y, overwrite=False),
        p.scatter_nd_add(x, ints(p, [[2], [2]]), y),
        p.index_add(x, ints(p, [1, 1]), 0, y),
        p.index_put(x, (ints(p, [0, 0]),), y, accumulate=True),
    ),
    M,
    (2, 4),
)
row(
    "put_along_axis",
    lambda p, x, y: [
        *put(p, x, y, "assign", "add", "mean", "mul", "amax", "amin"),
        *put(p, x, y, "add", "mean", "mul", "amax", include_self=False),
    ],
    M,
    (3, 2),
    between=POSITIVE,
)
misuse("scatter narrow rows", lambda p, x, y: p.scatter(x, ints(p, [0]), y), M, (1, 3))
misuse("index_add by floats", lambda p, x, y: p.index_add(x, y, 1, x), M, V)
misuse("put with no such reduction", lambda p, x, y: put(p, x, y, "median"), M, (3, 2))

row("diag", lambda p, x, v: (p.diag(x, 1), p.diag(v, -1, 7), p.diagonal(x, -1, 1, 0)), M, V)
row(
    "fill diagonals",
    lambda p, x: (
        p._C_ops.fill_diagonal(x, 5.0, 0, True),
        p._C_ops.fill_diagonal_tensor(x, p.ones([1, 2], x.dtype), -1, 0, 1),
    ),
    (5, 2),
)
row("diag_embed", lambda p, x: p._C_ops.diag_embed(x, 1, 2, 0), M)
row("triangle indices", lambda p: (p.tril_indices(3, 4, 1), p.triu_indices(4, 3, -1)))
misuse("diag of a cube", lambda p, x: p.diag(x), T3)
misuse("diagonal of one axis", lambda p, x: p.diagonal(x, 0, 1, 1), M)

row("repeat_interleave", lambda p, x: p.repeat_interleave(x, 3, 1), M)
row("repeat each", lambda p, x: p.repeat_interleave(x, ints(p, [2, 0, 3]), 0), M, **BY_VALUE)
row(
    "unique_consecutive",
    lambda p: p.unique_consecutive(ints(p, [[1, 1], [1, 1], [2, 1]]), True, True, 0),
    **BY_VALUE,
)
row("multiplex", lambda p, x, y: p.multiplex([x, y], (x[:, :1] > 0).cast("int32")), M, M)
row(
    "ids",
    lambda p: (
        F(p).sequence_mask(ints(p, [2, 0, 3]), 4, "float32"),
        p.shard_index(ints(p, [[1], [6], [9]]), 11, 2, 1),
        F(p).gather_tree(ints(p, [[[2, 3]], [[4, 5]]]), ints(p, [[[0, 0]], [[1, 0]]])),
    ),
)
misuse("repeats for too few rows", lambda p, x: p.repeat_interleave(x, ints(p, [1, 2]), 0), M)
misuse("shard an unknown id", lambda p: p.shard_index(ints(p, [[4]]), 4, 2, 0))
