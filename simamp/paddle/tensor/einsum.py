"""Einstein summation."""

import string
from collections import Counter

from simamp.framework.lacking import lacks
from simamp.framework.tensor import Tensor, run
from simamp.ops import products

__all__ = ["einsum"]


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """More than two operands are contracted from the left."""
    terms, result = _spelt_out(equation, [x.ndim for x in operands])
    if len(operands) == 1:
        return run(products.Einsum((terms[0],), result), *operands)
    term, product = terms[0], operands[0]
    for index in range(1, len(operands)):
        needed = "".join(terms[index + 1 :]) + result
        kept = "".join(dict.fromkeys(c for c in term + terms[index] if c in needed))
        kept = result if index == len(operands) - 1 else kept
        term, product = (
            kept,
            run(products.Einsum((term, terms[index]), kept), product, operands[index]),
        )
    return product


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
    if any(len(set(term)) < len(term) for term in (*terms, result)):
        lacks(f"einsum with a letter twice in one operand, as in {equation!r}")
    if not set(result) <= set("".join(terms)):
        raise ValueError(f"einsum: the result of {equation!r} has a letter that no operand has.")
    return terms, result
