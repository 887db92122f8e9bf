"""Attributes that follow the sizes of a program's inputs.

Python reads a size as a plain number, and hands it to an op, as in `x.reshape([n, h * w])`. So an
exported function is recorded for several sizes, and each number that differs between the
recordings is explained by the dimensions that Python had read.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations_with_replacement
from math import floor, prod
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from simamp.engine.dimension import dynamic, is_dynamic
from simamp.engine.op import Op, Shape
from simamp.errors import UnsupportedError
from simamp.framework.graph.program import Call, ControlFlow, Operand, Program, Symbol
from simamp.framework.lacking import lacks

_DIVISORS = range(2, 65)


class Dimension(NamedTuple):
    of: Symbol
    axis: int


class Formula(NamedTuple):
    """The floor of `factor` times the product of some dimensions, plus `offset`."""

    dimensions: tuple[Dimension, ...]
    factor: Fraction
    offset: Fraction


@dataclass(frozen=True)
class Measured:
    """Stands for a number in an op's attributes. It has every formula that fitted."""

    formulas: tuple[Formula, ...]
    is_float: bool = False

    def value(self, shape_of: Callable[[Symbol], Shape]) -> float:
        values = {
            floor(factor * prod(shape_of(x)[axis] for x, axis in dimensions) + offset)
            for dimensions, factor, offset in self.formulas
        }
        if len(values) > 1:
            lacks(
                f"running this saved model at these sizes: one of its own is one of "
                f"{sorted(values)}. Save it with an InputSpec that fixes them"
            )
        return float(values.pop()) if self.is_float else values.pop()


def resolved(op: Op, shape_of: Callable[[Symbol], Shape]) -> Op:
    return _merged([op], lambda x: x.value(shape_of) if isinstance(x, Measured) else x)


def generalized(programs: Sequence[Program], read: Collection[str]) -> Program:
    """One program from recordings for several sizes. Python read the shapes of `read`."""
    return _Generalizer(read).block(programs)


class _Generalizer:
    def __init__(self, read: Collection[str]) -> None:
        self._read = read
        #: The sizes, in each recording, of the dimensions that were read and that vary.
        self._sizes: dict[Dimension, tuple[int, ...]] = {}
        self._symbols: dict[str, Symbol] = {}

    def block(self, blocks: Sequence[Program]) -> Program:
        if len({tuple(call.op.label for call in block.calls) for block in blocks}) > 1:
            raise _depends("which ops it runs")
        outer = dict(self._sizes)
        merged = replace(blocks[0], steps=[])
        feeds = zip(*(block.feeds.values() for block in blocks), strict=True)
        merged.feeds = {x.name: x for x in map(self._symbol, feeds)}
        merged.arguments = tuple(map(self._symbol, _across(blocks, "arguments")))
        merged.steps = [self._call(calls) for calls in _across(blocks, "calls")]
        merged.results = tuple(map(self._value, _across(blocks, "results")))
        self._sizes = outer
        return merged

    def _call(self, calls: Sequence[Call]) -> Call:
        op = calls[0].op
        measures: list[Symbol] = []

        def explained(*numbers: Any) -> object:
            if all(_same(x, numbers[0]) for x in numbers):
                return numbers[0]
            measured = self._explained(numbers, calls[0].op)
            measures.extend(x for formula in measured.formulas for x, _ in formula.dimensions)
            return measured

        inputs = tuple(x[0] if x[0] is None else self._value(x) for x in _across(calls, "inputs"))
        if isinstance(op, ControlFlow):
            blocks = map(self.block, _across([call.op for call in calls], "blocks"))
            op = structs.replace(op, blocks=tuple(blocks))
            measures += [x for block in op.blocks for x in block.needed]
        else:
            op = _merged([call.op for call in calls], explained)
        call = replace(calls[0], op=op, inputs=inputs, measures=tuple(dict.fromkeys(measures)))
        call.outputs = tuple(x[0] and self._symbol(x, call) for x in _across(calls, "outputs"))
        return call

    def _symbol(self, symbols: Sequence[Symbol], producer: Call | None = None) -> Symbol:
        if len({len(x.shape) for x in symbols}) > 1:
            raise _depends("the rank of a result")
        axes = _across(symbols, "shape")
        shape = tuple(sizes[0] if len(set(sizes)) == 1 else dynamic() for sizes in axes)
        first = symbols[0]
        symbol = self._symbols[first.name] = Symbol(first.name, shape, first.dtype, producer)
        for axis, sizes in enumerate(axes):
            if (
                symbol.name in self._read
                and len(set(sizes)) > 1
                and not any(map(is_dynamic, sizes))
            ):
                self._sizes[Dimension(symbol, axis)] = sizes
        return symbol

    def _value(self, values: Sequence[Operand]) -> Operand:
        first = values[0]
        if isinstance(first, Symbol):
            if len({getattr(x, "name", None) for x in values}) > 1:
                raise _depends("what an op takes")
            if not first.persistent and first.name not in self._symbols:
                lacks("saving a function that uses a tensor of another program")
            return self._symbols.get(first.name, first)
        if not all(x is first or _same(x, first) for x in values):
            raise _depends("a tensor that it makes from Python numbers")
        return first

    def _explained(self, numbers: Sequence[Any], op: Op) -> Measured:
        if all(isinstance(n, Real) and float(n).is_integer() for n in numbers):
            wanted = [int(n) for n in numbers]
            for count, fit in _FORMS:
                if formulas := tuple(self._fitting(wanted, count, fit)):
                    return Measured(formulas, not isinstance(numbers[0], Integral))
        raise _depends(f"an attribute of {op.label}")

    def _fitting(self, wanted: list[int], count: int, fit: "_Fit") -> Iterator[Formula]:
        """Of dimensions that have always been equal, it tries the first and the latest."""
        alike: dict[tuple[int, ...], list[Dimension]] = {}
        for dimension, sizes in self._sizes.items():
            alike.setdefault(sizes, []).append(dimension)
        for group in combinations_with_replacement(alike, count):
            for factor, offset in fit([prod(n) for n in zip(*group, strict=True)], wanted):
                ends = (tuple(alike[sizes][end] for sizes in group) for end in (0, -1))
                yield from (Formula(each, factor, offset) for each in dict.fromkeys(ends))


_Fit = Callable[[list[int], list[int]], Iterator[tuple[Fraction, Fraction]]]


def _equal(given: list[int], wanted: list[int]) -> Iterator[tuple[Fraction, Fraction]]:
    if given == wanted:
        yield Fraction(1), Fraction(0)


def _linear(given: list[int], wanted: list[int]) -> Iterator[tuple[Fraction, Fraction]]:
    points = sorted(zip(given, wanted, strict=True))
    (x0, y0), (x1, y1) = points[0], points[-1]
    factor = Fraction(y1 - y0, x1 - x0 or 1)
    if len(set(given)) > 2 and all(y == y0 + factor * (x - x0) for x, y in points):
        yield factor, y0 - factor * x0


def _divided(given: list[int], wanted: list[int]) -> Iterator[tuple[Fraction, Fraction]]:
    """Rounded down, or up."""
    for divisor in _DIVISORS:
        for added in (0, divisor - 1):
            if [(n + added) // divisor for n in given] == wanted:
                yield Fraction(1, divisor), Fraction(added, divisor)


#: How many dimensions are multiplied, and how the number follows from that. The simplest is first.
_FORMS: list[tuple[int, _Fit]] = [
    (1, _equal), (2, _equal), (1, _linear), (1, _divided), (2, _linear), (3, _linear),
]  # fmt: skip


def _merged(parts: Sequence[Any], leaf: Callable[..., object]) -> Any:
    """Walk ops, or their attributes, side by side."""
    first = parts[0]
    if isinstance(first, Op):
        fields = structs.asdict(first)
        return type(first)(**{f: _merged([getattr(x, f) for x in parts], leaf) for f in fields})
    if all(type(x) is slice for x in parts):
        return slice(*_merged([(x.start, x.stop, x.step) for x in parts], leaf))
    if all(type(x) is tuple and len(x) == len(first) for x in parts):
        return tuple(_merged(items, leaf) for items in zip(*parts, strict=True))
    return leaf(*parts)


def _same(a: object, b: object) -> bool:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return (a.shape, a.dtype, a.tobytes()) == (b.shape, b.dtype, b.tobytes())
    return repr(a) == repr(b)  # So that NaN equals itself.


def _across(objects: Sequence[object], attribute: str) -> list[tuple[Any, ...]]:
    lists = [getattr(x, attribute) for x in objects]
    if len(set(map(len, lists))) > 1:
        raise _depends("how many tensors it has")
    return list(zip(*lists, strict=True))


def _depends(what: str) -> Exception:
    return UnsupportedError(
        f"simamp lacks saving a function in which {what} depends so on a dynamic dimension. "
        "Give the InputSpec a fixed size there."
    )
