"""Ops that pick elements."""

from tests.ops.samples.table import BY_VALUE, COMPOSED, T3, F, M, V, ints, misuse, row


def assigned(x, key, value):
    x = x * 1
    x[key] = value
    return x


row("slices", lambda p, x: (x[1], x[:, 1:, -1], x[..., ::2], x[None, 0, :, None]), T3)
row(
    "index tensors",
    lambda p, x: (x[ints(p, [1, 1, 0]), :, ints(p, [0, 0, 3])], x[:, [2, 0]]),
    T3,
    **COMPOSED,
)
row(
    "mask",
    lambda p, x: (x[x > 0], p.masked_select(x, x < 0), p.nonzero(x > 0)),
    M,
    **BY_VALUE,
)
row("assign to a slice", lambda p, x, y: assigned(x, (slice(1, None), ...), y), M, V)
row("assign by index", lambda p, x: assigned(x, ints(p, [2, 0]), 5.0), M)
row("assign a number", lambda p, x: assigned(x, 1, 5.0), M)
row(
    "gather",
    lambda p, x: (p.gather(x, ints(p, [2, 0, 2])), p.index_select(x, ints(p, [3, 3]), 1)),
    M,
)
row("gather_nd", lambda p, x: p.gather_nd(x, ints(p, [[0, 1], [1, 2], [0, 1]])), T3)
row("take_along_axis", lambda p, x: p.take_along_axis(x, ints(p, [[0], [3], [3]]), 1), M)
row("embedding", lambda p, w: F(p).embedding(ints(p, [[0, 2], [2, 1]]), w, padding_idx=1), M)
row("one_hot", lambda p: F(p).one_hot(ints(p, [0, 3, 1]), 4))
row("index_sample", lambda p, x: p._C_ops.index_sample(x, ints(p, [[0, 0], [3, 1], [2, 3]])), M)
misuse("index_sample from the end", lambda p, x: p._C_ops.index_sample(x, ints(p, [[-1]] * 3)), M)

misuse("index past the end", lambda p, x: x[3], M, raises=IndexError)
misuse("gather by floats", lambda p, x, y: p.gather(x, y), M, V)
misuse("gather_nd too deep", lambda p, x: p.gather_nd(x, ints(p, [[0, 1, 2]])), M)
misuse("embed an unknown id", lambda p, w: F(p).embedding(ints(p, [3]), w), M)
misuse("one_hot of an unknown class", lambda p: F(p).one_hot(ints(p, [4]), 4))
misuse("assign what does not fit", lambda p, x, y: assigned(x, slice(1), y), M, (3,))
