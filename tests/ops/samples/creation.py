"""New tensors, random ones among them."""

from tests.ops.samples.table import BY_VALUE, CHANCES, RANDOM, F, M, misuse, row

row(
    "filled", lambda p, x: (p.full([2], 0.1), p.ones([1], "int32"), p.zeros_like(x), p.eye(2, 3)), M
)
row(
    "filled to a tensor's size",
    lambda p, x: p._C_ops.full_with_tensor(x, [2, p.shape(p.ones([3]))[0]], p.float32),
    (1,),
    gradient="no gradient reaches the value",
    **BY_VALUE,
)
row("ranges", lambda p: (p.arange(5), p.arange(1, 2, 0.25), p.linspace(0, 1, 7)))
row("measures", lambda p, x: (p.shape(x), p.numel(x)), M)
row(
    "random",
    lambda p, x: (
        p.rand([3]),
        p.randn([3]),
        p.randint(5, shape=[3]),
        p.randperm(4),
        p.bernoulli(x),
    ),
    M,
    between=CHANCES,
    **RANDOM,
)
row("dropout", lambda p, x: (F(p).dropout(x, 0.3), F(p).dropout(x, 0.5, axis=0)), M, **RANDOM)
row(
    "dropout at inference",
    lambda p, x: F(p).dropout(x, 0.3, training=False, mode="downscale_in_infer"),
    M,
)

misuse("a negative dimension", lambda p: p.full([2, -3], 1.0))
misuse("randint of an empty range", lambda p: p.randint(5, 2, [3]))
misuse("arange without a step", lambda p: p.arange(0, 5, 0))
misuse("dropout of more than all", lambda p, x: F(p).dropout(x, 1.5), M)
