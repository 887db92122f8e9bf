"""Matrix products, and the rotation that attention applies before its own."""

import string
from collections import Counter
from collections.abc import Sequence

from simamp.framework.arguments import with_out
from simamp.framework.c_ops.binary import add
from simamp.framework.c_ops.layout import transpose
from simamp.framework.keyword_aliases import aliased, also_taking
from simamp.framework.tensor import Tensor, run
from simamp.ops import products as ops
from simamp.ops.rotary import Rotary

__all__ = [
    "bmm", "dot", "einsum", "fused_rotary_position_embedding", "linear", "linear_v2", "matmul",
    "mv",
]  # fmt: skip


@aliased
@with_out
def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    return run(ops.Matmul(transpose_x, transpose_y), x, y)


@aliased
@with_out
def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    return run(ops.Bmm(), x, y)


@also_taking(input="x", tensor="y")
@with_out
def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    return run(ops.Dot(), x, y)


def mv(x: Tensor, vec: Tensor) -> Tensor:
    return run(ops.Mv(), x, vec)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Two ops, so AMP treats the product and the sum each by its own list."""
    product = run(ops.Matmul(), x, weight)
    return product if bias is None else add(product, bias)


def linear_v2(
    input: Tensor, weight: Tensor, bias: Tensor, transpose_weight: bool = False
) -> Tensor:
    return run(ops.Linear(), input, transpose(weight, [1, 0]) if transpose_weight else weight, bias)


def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    sin: Tensor | None,
    cos: Tensor | None,
    position_ids: Tensor | None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Tensor | None, ...]:
    op = Rotary(use_neox_rotary_style, time_major, rotary_emb_base)
    return tuple(run.outputs(op, q, k, v, sin, cos, position_ids))


def einsum(x: Sequence[Tensor], equation: str) -> tuple[Tensor, list[Tensor], list[Tensor]]:
    """Contracts from the left. The two lists are for a gradient's caches, and ours needs none."""
    terms, result = _spelt_out(equation, [operand.ndim for operand in x])
    if len(x) == 1:
        return run(ops.Einsum((terms[0],), result), *x), [], []
    term, product = terms[0], x[0]
    for index in range(1, len(x)):
        needed = "".join(terms[index + 1 :]) + result
        kept = "".join(dict.fromkeys(c for c in term + terms[index] if c in needed))
        kept = result if index == len(x) - 1 else kept
        term, product = kept, run(ops.Einsum((term, terms[index]), kept), product, x[index])
    return product, [], []


def _spelt_out(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """The operands' letters and the result's, with each ellipsis turned into letters."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks):
        raise ValueError(f"einsum: {equation!r} names {len(terms)} operands, not {len(ranks)}.")
    if not arrow:
        counts = Counter(filter(str.isalpha, left))
        result = "..." + "".join(sorted(c for c in counts if counts[c] == 1))
    spare = [c for c in string.ascii_letters if c not in equation]
    hidden = [rank - len(t) + 3 if "..." in t else 0 for t, rank in zip(terms, ranks, strict=True)]
    terms = [t.replace("...", "".join(spare[:n][::-1])) for t, n in zip(terms, hidden, strict=True)]
    result = result.replace("...", "".join(spare[: max(hidden)][::-1]))
    if not set(result) <= set("".join(terms)):
        raise ValueError(f"einsum: the result of {equation!r} has a letter that no operand has.")
    return terms, result
