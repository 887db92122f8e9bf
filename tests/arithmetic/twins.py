"""Slow, exact twins of the kernels, on fractions, one result at a time."""

import math
from fractions import Fraction

import numpy as np

from simamp.arithmetic.random import Stream

#: Bits after the point, the smallest normal exponent, and the largest exponent.
FORMATS = {
    "float16": (10, -14, 15),
    "bfloat16": (7, -126, 127),
    "tf32": (10, -126, 127),
    "float32": (23, -126, 127),
}


def exponent(x, lowest):
    size = abs(Fraction(x))
    guess = size.numerator.bit_length() - size.denominator.bit_length()
    return max(guess - (size < Fraction(2) ** guess), lowest)


def rounded(x, name, to_integer=round):
    """`round` is to nearest even, and `math.trunc` toward zero."""
    kept, lowest, highest = FORMATS[name]
    if x == 0:
        return 0.0
    unit = Fraction(2) ** (exponent(x, lowest) - kept)
    value = abs(to_integer(x / unit) * unit)
    return math.copysign(
        math.inf if value >= 2 ** (highest + 1) else float(value), 1 if x > 0 else -1
    )


def _steps(a, b, length):
    pairs = list(zip(map(float, a), map(float, b), strict=True))
    return [pairs[start : start + length] for start in range(0, len(pairs), length)]


def _wild(pairs, total):
    """The sum of the terms that are not finite, or 0."""
    terms = [x * y for x, y in pairs if not math.isfinite(x) or not math.isfinite(y)]
    return sum(terms) + (0 if math.isfinite(total) else total)


def exact_dot(a, b, c, step=None):
    total = float(c)
    for pairs in _steps(a, b, step or max(len(a), 1)):
        total = _wild(pairs, total) or rounded(
            Fraction(total) + sum(Fraction(x) * Fraction(y) for x, y in pairs), "float32"
        )
    return total


def tensor_core_dot(a, b, c, inputs, step, kept, accumulator="float32"):
    total, lowest = float(c), FORMATS[inputs][1]
    for pairs in _steps(a, b, step):
        if wild := _wild(pairs, total):
            total = wild
            continue
        exponents = [exponent(x, lowest) + exponent(y, lowest) for x, y in pairs if x and y]
        exponents += [exponent(total, FORMATS[accumulator][1])] if total else []
        top = max([(4 if accumulator == "float16" else -108) - kept, *exponents])
        unit = Fraction(2) ** (top - kept)
        terms = [Fraction(total), *(Fraction(x) * Fraction(y) for x, y in pairs)]
        exact = sum(math.trunc(term / unit) for term in terms) * unit
        total = rounded(exact, accumulator, round if accumulator == "float16" else math.trunc) + 0.0
    return total


def int16_product(a, b):
    def levels(x):
        largest = np.abs(x).max()
        return [[round(float(v * (np.float32(32767) / largest))) for v in row] for row in x], float(
            largest
        )

    (left, top_a), (right, top_b) = levels(a), levels(b.T)
    sums = [
        [sum(x * y for x, y in zip(row, column, strict=True)) for column in right] for row in left
    ]
    return (np.array(sums) * (top_a * top_b / 32767**2)).astype(np.float32)


def tree_sum(terms, accumulator="float32"):
    terms = [float(term) for term in terms]
    while len(terms) > 1:
        half = (len(terms) + 1) // 2
        sums = [
            rounded(Fraction(x) + Fraction(y), "float32")
            for x, y in zip(terms, terms[half:], strict=False)
        ]
        terms = [rounded(Fraction(x), accumulator) for x in sums] + terms[len(sums) : half]
    return terms[0]


def entrywise(dot, a, b, c, *settings):
    rows = [
        [dot(row, b[:, j], c[i, j], *settings) for j in range(b.shape[1])]
        for i, row in enumerate(a)
    ]
    return np.array(rows).astype(np.float32)


KINDS = ("ordinary", "wide", "subnormal", "huge", "sparse", "ties", "nonfinite")


def operand(kind, shape, name, seed):
    """Values of the format `name`, held in float32, of a kind that tries a matrix unit."""
    kept, lowest, highest = FORMATS[name]
    ranges = {
        "wide": (lowest - kept, highest // 2),
        "subnormal": (lowest - kept, lowest + 3),
        "huge": (highest // 2, highest - 2),
    }
    low, high = ranges.get(kind, (-2, 2))
    x = np.ldexp(
        Stream(seed, 0).normal(shape).astype(float),
        Stream(seed, 1).integers(shape, low, high).astype(np.intc),
    )
    chance = Stream(seed, 2).uniform(shape)
    if kind == "ties":
        x = np.ldexp(np.sign(x), Stream(seed, 3).integers(shape, -13, 1).astype(np.intc))
    x = np.array([rounded(Fraction(value), name) for value in x.ravel()], np.float32).reshape(shape)
    if kind == "sparse":
        x[chance < 0.7] *= 0
    if kind == "nonfinite":
        x[chance < 0.02], x[chance < 0.012], x[chance < 0.004] = np.inf, -np.inf, np.nan
    return x


def operands(kind, rows, depth, columns, name):
    """One side stays ordinary for subnormals, so that not every product is zero."""
    other = "ordinary" if kind == "subnormal" else kind
    c = operand("sparse" if kind != "wide" else "wide", (rows, columns), "float32", 3)
    return operand(kind, (rows, depth), name, 1), operand(other, (depth, columns), name, 2), c
