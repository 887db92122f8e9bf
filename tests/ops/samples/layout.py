"""Ops that rearrange elements."""

from tests.ops.samples.table import T3, F, M, V, misuse, row

row("reshape", lambda p, x: (x.reshape([0, -1]), x.flatten(1), x.unsqueeze([0, -1]).squeeze(0)), T3)
row("transpose", lambda p, x: x.transpose([2, 0, 1]), T3)
row(
    "expand",
    lambda p, x, y: (x.expand([2, -1, 4]), p.expand_as(x, y.detach()), p.tile(x, [2, 1, 3])),
    (3, 1),
    M,
)
row("roll", lambda p, x: (p.roll(x, 1, 1), p.roll(x, -5), p.flip(x, [0])), M)
row("triangles", lambda p, x: (p.tril(x, 1), p.triu(x)), T3)
row("concat", lambda p, x, y: p.concat([x, y], -1), M, (3, 2))
row("stack", lambda p, x, y: p.stack([x, y], 1), M, M)
row("split", lambda p, x: (*p.split(x, [1, -1], 1), p.chunk(x, 2, 1)[0]), M)
row("unstack", lambda p, x: (*p.unstack(x, 1), p.unbind(x)[1]), M)
row("meshgrid", lambda p, x, y: p.meshgrid(x, y), (3,), V)
row("pad every axis", lambda p, x: F(p).pad(x, [1, 0, 2, 1], value=0.5), M)
for _mode in ["constant", "reflect", "replicate", "circular"]:
    row(f"pad {_mode}", lambda p, x, mode=_mode: F(p).pad(x, [1, 2, 0, 1], mode), (1, 2, 3, 4))

misuse("reshape to another size", lambda p, x: x.reshape([5, 2]), M)
misuse("reshape with two unknowns", lambda p, x: x.reshape([-1, -1]), M)
misuse("flatten backwards", lambda p, x: x.flatten(2, 1), T3)
misuse("transpose an axis twice", lambda p, x: x.transpose([0, 0, 1]), T3)
misuse("expand a long axis", lambda p, x: x.expand([6, 4]), M)
misuse("tril of a vector", lambda p, x: p.tril(x), V)
misuse("concat of unlike shapes", lambda p, x, y: p.concat([x, y]), M, (3, 2))
misuse("stack of unlike shapes", lambda p, x, y: p.stack([x, y]), M, (3, 2))
misuse("split unevenly", lambda p, x: p.split(x, 3, 1), M)
misuse("split into too much", lambda p, x: p.split(x, [3, 2], 1), M)
