"""Compiles a recipe (see `arithmetic/lanes.py`) to one loop of vector instructions."""

# mypy: allow-untyped-calls

import hashlib
import inspect
import json
from collections.abc import Callable, Iterator, Sequence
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
from simamp.arithmetic.lanes import Results, as_tuple

_ARITHMETIC = Path(__file__).parents[1]


def run_recipe(
    recipe: Callable[..., Results],
    options: dict[str, bool],
    operands: Sequence[Array],
    count: int,
    size: int,
) -> Sequence[Array]:
    """Each operand is flat, and holds `size` values or one."""
    results = tuple([np.empty(max(size, WIDTH), FLOAT32) for _ in range(count)])
    _loop(recipe, **options)(results, tuple(map(_readable, operands)))
    return results if size >= WIDTH else [result[:size] for result in results]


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
def _loop(recipe: Callable[..., Results], **options: bool) -> Any:
    # numba keys its cache by what a function closes over, and watches no file but this one.
    own_source = hashlib.sha256(Path(inspect.getfile(recipe)).read_bytes()).hexdigest()
    name = f"{recipe.__module__}:{recipe.__name__}"
    identity = json.dumps([name, options, own_source, _digest_of_sources()])

    def loop(results: tuple[Array, ...], operands: tuple[Array, ...]) -> None:
        for start in range(0, results[0].size, WIDTH):
            _step(identity, start, results, operands)

    # This names its files in the cache.
    loop.__qualname__ = "_".join([recipe.__name__, *(key for key in options if options[key])])
    return kernel(loop)


@cache
def _digest_of_sources() -> str:
    patterns = "cuda/*.*", "fused.py", "lanes.py", "compiled/vectors.py"
    paths = sorted(path for pattern in patterns for path in _ARITHMETIC.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _type_step(_: Any, identity: Any, start: Any, results: Any, operands: Any) -> Any:
    """One vector of results. No array is read past its end: the last vector overlaps instead."""
    name, options, *_ = json.loads(identity.literal_value)
    recipe = resolve_name(name)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, index, targets, sources = arguments

        def addresses(kinds: Any, arrays: Any) -> Iterator[Any]:
            for kind, value in zip(kinds, cgutils.unpack_tuple(builder, arrays), strict=True):
                array = context.make_array(kind)(context, builder, value)
                last = builder.sub(array.nitems, index.type(WIDTH))
                offset = builder.select(builder.icmp_signed("<", index, last), index, last)
                yield builder.gep(array.data, [offset])

        loaded = [Lanes.load(builder, address) for address in addresses(operands, sources)]
        computed = as_tuple(recipe(*loaded, **options))
        for lanes, address in zip(computed, addresses(results, targets), strict=True):
            canonical: Any = np.where(np.isnan(lanes), np.float32(np.nan), lanes)
            canonical.store(address)

    return numba.void(identity, start, results, operands), generate


_step: Any = intrinsic(prefer_literal=True)(_type_step)
