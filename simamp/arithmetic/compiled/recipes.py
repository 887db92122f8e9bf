"""Compiles a recipe (see `arithmetic/lanes.py`) to one loop of vector instructions."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from simamp.arithmetic.compiled.tools import kernel
from simamp.arithmetic.compiled.vectors import WIDTH, Lanes
from simamp.arithmetic.formats import FLOAT32, Array

_ARITHMETIC = Path(__file__).parents[1]


def run_recipe(recipe: Callable[..., Array], operands: Sequence[Array], size: int) -> Array:
    """Each operand is flat, and holds `size` values or one."""
    result = np.empty(max(size, WIDTH), FLOAT32)
    _loop(recipe)(result, tuple(map(_readable, operands)))
    return result if size >= WIDTH else result[:size]


def _readable(x: Array) -> Array:
    """At least a vector long, and always of one numba type, so that one compilation serves."""
    if x.size < WIDTH:
        padded = np.full(WIDTH, x[0])
        padded[: x.size] = x
        x = padded
    x = x.view()
    x.flags.writeable = False
    return x


@cache
def _loop(recipe: Callable[..., Array]) -> Any:
    # numba keys its cache by what a function closes over, and watches no file but this one.
    identity = f"{recipe.__module__}:{recipe.__name__} {_digest_of_sources()}"

    def loop(result: Array, operands: tuple[Array, ...]) -> None:
        for start in range(0, result.size, WIDTH):
            _step(identity, start, result, operands)

    loop.__qualname__ = recipe.__name__  # Which names its files in the cache.
    return kernel(loop)


@cache
def _digest_of_sources() -> str:
    patterns = "cuda/*.*", "fused.py", "lanes.py", "compiled/vectors.py"
    paths = sorted(path for pattern in patterns for path in _ARITHMETIC.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _type_step(_: Any, identity: Any, start: Any, result: Any, operands: Any) -> Any:
    """One vector of results. No array is read past its end: the last vector overlaps instead."""
    recipe = resolve_name(identity.literal_value.split()[0])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, index, target, sources = arguments

        def address(kind: Any, value: Any) -> Any:
            array = context.make_array(kind)(context, builder, value)
            last = builder.sub(array.nitems, index.type(WIDTH))
            offset = builder.select(builder.icmp_signed("<", index, last), index, last)
            return builder.gep(array.data, [offset])

        arrays = zip(operands, cgutils.unpack_tuple(builder, sources), strict=True)
        lanes: Any = recipe(*(Lanes.load(builder, address(*array)) for array in arrays))
        np.where(np.isnan(lanes), np.float32(np.nan), lanes).store(address(result, target))  # type: ignore[attr-defined]

    return numba.void(identity, start, result, operands), generate


_step: Any = intrinsic(prefer_literal=True)(_type_step)
