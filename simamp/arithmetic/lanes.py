"""Recipes: elementwise float32 functions that are written once, for numpy and for the compiler.

A recipe is plain numpy code on flat arrays, with no branch on their values. `evaluate` either runs
it, a block at a time, or has it compiled to one loop: `compiled/recipes.py` then calls it once, on
`Lanes`, which write down each operation as a vector instruction.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from simamp.arithmetic.compiled import compiled_kernels
from simamp.arithmetic.formats import FLOAT32, Array, canonical, quietly

Recipe = Callable[..., Array]
Results = Array | tuple[Array, ...]
#: A Python number must be exact in float32.
Operand = Array | np.float32 | float

_BLOCK = 1 << 13
_MANY = 1 << 18


class Symbolic:
    """What `Lanes` offer beyond numpy's operations. They cannot be imported without numba."""

    fma: Callable[..., Any]
    amend: Callable[..., Any]
    look_up: Callable[..., Any]


def evaluate(recipe: Recipe, *operands: Array) -> Array:
    """Apply a recipe to float32 operands, broadcasting. Every NaN gets the one pattern."""
    return evaluate_all(recipe, 1, *operands)[0]


@quietly
def evaluate_all(
    recipe: Callable[..., Results], count: int, *operands: Array, **options: bool
) -> tuple[Array, ...]:
    """The same for a recipe with `count` results. It may branch on its `options`."""
    whole = np.broadcast(*operands)
    shape, size = whole.shape, whole.size
    if size and (compiled := compiled_kernels(size > _MANY)):
        return tuple(compiled.run_recipe(recipe, options, operands, count, shape))
    # A single value stays single.
    flat = [(x if x.size in (1, size) else np.broadcast_to(x, shape)).ravel() for x in operands]
    results: Iterable[Array]
    if 0 < size <= _BLOCK:
        results = map(canonical, as_tuple(recipe(*flat, **options)))
    else:
        results = [np.empty(size, FLOAT32) for _ in range(count)]
        for start in range(0, size, _BLOCK):
            block = slice(start, start + _BLOCK)
            parts = recipe(*(x[block] if x.size > 1 else x for x in flat), **options)
            for result, part in zip(results, as_tuple(parts), strict=True):
                result[block] = canonical(part)
    return tuple([result.reshape(shape) for result in results])


def in_one_pass(recipe: Recipe, *operands: Array) -> Array:
    """``recipe(*operands)``, for an op's formula, which also meets float64 and dual numbers.

    Only large float32 arrays go to `evaluate`, so that small ones wait for no compiler.
    """
    is_float32 = all(type(x) is np.ndarray and x.dtype == FLOAT32 for x in operands)
    is_worth_it = is_float32 and operands[0].size > _BLOCK
    return evaluate(recipe, *operands) if is_worth_it else recipe(*operands)


def as_tuple(results: Results) -> tuple[Array, ...]:
    return results if isinstance(results, tuple) else (results,)


def amend(y: Array, where: Array, recipe: Recipe, *operands: Array) -> Array:
    """``np.where(where, recipe(*operands), y)``, which costs little if `where` is seldom true.

    It may write to `y`.
    """
    if isinstance(y, Symbolic):
        return y.amend(where, lambda: recipe(*operands))
    if np.count_nonzero(where):
        places = np.flatnonzero(np.broadcast_to(where, y.shape))
        y[places] = recipe(*(x[places] if x.size > 1 else x for x in operands))
    return y


def look_up(table: Array, index: Array) -> Array:
    """The table becomes a constant of the compiled code, so it should be small."""
    return index.look_up(table) if isinstance(index, Symbolic) else table.take(index)
