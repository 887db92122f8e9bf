"""Compiles a recipe (see `arithmetic/lanes.py`) to one loop of vector instructions."""

# mypy: allow-untyped-calls

import hashlib
import inspect
import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from simamp.arithmetic.compiled.tools import frozen, kernel
from simamp.arithmetic.compiled.vectors import WIDTH, Lanes
from simamp.arithmetic.formats import FLOAT32, Array
from simamp.arithmetic.lanes import Results, as_tuple

_ARITHMETIC = Path(__file__).parents[1]


def run_recipe(
    recipe: Callable[..., Results],
    options: dict[str, bool],
    operands: Sequence[Array],
    count: int,
    shape: tuple[int, ...],
) -> Sequence[Array]:
    """The operands broadcast to `shape`. The loop sees them all as matrices."""
    size = math.prod(shape)
    if all(x.size in (1, size) for x in operands):
        rows, matrices = 1, [x.reshape(1, -1) for x in operands]
    else:
        rows, matrices = _as_matrices(operands, shape)
    width = size // rows
    results = tuple([np.empty((rows, max(width, WIDTH)), FLOAT32) for _ in range(count)])
    _loop(recipe, **options)(results, tuple(map(_readable, matrices)))
    return [result[:, :width].reshape(shape) for result in results]


def _as_matrices(operands: Sequence[Array], shape: tuple[int, ...]) -> tuple[int, list[Array]]:
    """Cut the axes in two, so that what is broadcast stays one row or one column if it can."""
    aligned = [x.reshape((1,) * (len(shape) - x.ndim) + x.shape) for x in operands]
    for axis in range(1, len(shape)):
        rows, width = math.prod(shape[:axis]), math.prod(shape[axis:])
        if width >= WIDTH and all(math.prod(x.shape[axis:]) in (1, width) for x in aligned):
            return rows, [_matrix(x, shape[:axis]) for x in aligned]
    return 1, [_matrix(x if x.size == 1 else np.broadcast_to(x, shape), ()) for x in aligned]


def _matrix(x: Array, lead: tuple[int, ...]) -> Array:
    rest = x.shape[len(lead) :]
    if x.size > math.prod(rest):
        x = np.broadcast_to(x, lead + rest)
    return x.reshape(-1, math.prod(rest))


def _readable(x: Array) -> Array:
    """At least a vector wide, and always of one numba type, so that one compilation serves."""
    if (width := x.shape[1]) == 1:
        x = x.repeat(WIDTH, 1)
    elif width < WIDTH:
        x = x.take(range(WIDTH), 1, mode="clip")
    return frozen(x)


@cache
def _loop(recipe: Callable[..., Results], **options: bool) -> Any:
    # numba keys its cache by what a function closes over, and watches no file but this one.
    own_source = hashlib.sha256(Path(inspect.getfile(recipe)).read_bytes()).hexdigest()
    name = f"{recipe.__module__}:{recipe.__name__}"
    identity = json.dumps([name, options, own_source, _digest_of_sources()])

    def loop(results: tuple[Array, ...], operands: tuple[Array, ...]) -> None:
        rows, width = results[0].shape
        for row in range(rows):
            for start in range(0, width, WIDTH):
                _step(identity, row, start, results, operands)

    # This names its files in the cache.
    loop.__qualname__ = "_".join([recipe.__name__, *(key for key in options if options[key])])
    return kernel(loop)


@cache
def _digest_of_sources() -> str:
    patterns = "cuda/*.*", "fused.py", "lanes.py", "compiled/vectors.py"
    paths = sorted(path for pattern in patterns for path in _ARITHMETIC.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _type_step(_: Any, identity: Any, row: Any, start: Any, results: Any, operands: Any) -> Any:
    """One vector of results. No array is read past its end: the last vector overlaps instead.

    So an operand of one row, or of one vector in each, serves for all.
    """
    name, options, *_ = json.loads(identity.literal_value)
    recipe = resolve_name(name)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, down, across, targets, sources = arguments

        def within(index: Any, length: Any, taken: int) -> Any:
            last = builder.sub(length, index.type(taken))
            return builder.select(builder.icmp_signed("<", index, last), index, last)

        def addresses(kinds: Any, arrays: Any) -> Iterator[Any]:
            for kind, value in zip(kinds, cgutils.unpack_tuple(builder, arrays), strict=True):
                array = context.make_array(kind)(context, builder, value)
                rows, width = cgutils.unpack_tuple(builder, array.shape)
                first = builder.mul(within(down, rows, 1), width)
                yield builder.gep(array.data, [builder.add(first, within(across, width, WIDTH))])

        loaded = [Lanes.load(builder, address) for address in addresses(operands, sources)]
        computed = as_tuple(recipe(*loaded, **options))
        for lanes, address in zip(computed, addresses(results, targets), strict=True):
            canonical: Any = np.where(np.isnan(lanes), np.float32(np.nan), lanes)
            canonical.store(address)

    return numba.void(identity, row, start, results, operands), generate


_step: Any = intrinsic(prefer_literal=True)(_type_step)
