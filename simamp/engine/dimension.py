"""The dynamic dimension: a size that is known only when its program runs.

Shape rules are written for integers, and a `Dynamic` serves them as one:

- Arithmetic keeps what cancels, so that a reshape of (n, 8) to (n, -1) finds 8.
- It is larger than any number, since a program must allow for any size.
- It equals nothing but itself, unless the op needs it to: see `assuming_equalities`.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple, TypeVar, cast

from simamp.engine.op import Shape

Result = TypeVar("Result")

_serials = itertools.count()


class _Unknown(NamedTuple):
    serial: int
    #: The length of a slice with fixed ends, such as `[:5]`, if the dimension reaches them.
    when_full: int | None


_Parts = tuple[int, tuple[_Unknown, ...]]


@dataclass(frozen=True, eq=False, repr=False)
class Dynamic:
    """A whole number times a product of unknowns. Whatever is not of that form is a new unknown."""

    factor: int
    unknowns: tuple[_Unknown, ...]

    # Makes a numpy scalar on the left call the reflected operator.
    __array_ufunc__ = None

    def __mul__(self, other: "Size") -> "Size":
        if not isinstance(other, Dynamic | Integral):
            return NotImplemented
        factor, unknowns = _parts(other)
        return _product(self.factor * factor, Counter(self.unknowns + unknowns))

    def __add__(self, other: "Size") -> "Size":
        factor, unknowns = _parts(other)
        if unknowns == self.unknowns:
            return _product(self.factor + factor, Counter(unknowns))
        return dynamic() if factor else self

    __rmul__, __radd__ = __mul__, __add__

    def __neg__(self) -> "Size":
        return self * -1

    def __sub__(self, other: "Size") -> "Size":
        return self + -other

    def __rsub__(self, other: int) -> "Size":
        return -self + other

    def __floordiv__(self, other: "Size") -> "Size":
        if not self._is_multiple_of(other):
            return dynamic()
        factor, unknowns = _parts(other)
        return _product(self.factor // factor, Counter(self.unknowns) - Counter(unknowns))

    def __mod__(self, other: "Size") -> "Size":
        return 0 if self._is_multiple_of(other) else dynamic()

    def __rfloordiv__(self, other: int) -> "Size":
        return other and dynamic()

    __rmod__ = __rfloordiv__

    def _is_multiple_of(self, other: "Size") -> bool:
        factor, unknowns = _parts(other)
        return self.factor % factor == 0 and Counter(unknowns) <= Counter(self.unknowns)

    def __gt__(self, other: "Size") -> bool:
        return not isinstance(other, Dynamic)

    def __ge__(self, other: "Size") -> bool:
        return True

    def __lt__(self, other: "Size") -> bool:
        return not self >= other

    def __le__(self, other: "Size") -> bool:
        return not self > other

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Dynamic | Integral):
            return NotImplemented
        size = cast(Size, other)
        attempt = _attempt.get()
        return _parts(self) == _parts(size) or (attempt is not None and attempt.equal(self, size))

    def __bool__(self) -> bool:
        return self != 0

    def __hash__(self) -> int:
        return hash(_parts(self))

    def __index__(self) -> int:
        """Where only a number will do, a slice with fixed ends is taken to be full."""
        sizes = [size for _, size in self.unknowns if size is not None]
        if len(sizes) < len(self.unknowns):
            raise TypeError(
                "The size of a dynamic dimension is not known while its program is being built. "
                "Give static.data a fixed size there."
            )
        return self.factor * math.prod(sizes)

    def __repr__(self) -> str:
        return "-1"


Size = int | Dynamic


def _parts(size: Size) -> _Parts:
    return (size.factor, size.unknowns) if isinstance(size, Dynamic) else (int(size), ())


def _product(factor: int, unknowns: Counter[_Unknown]) -> Size:
    return Dynamic(factor, tuple(sorted(unknowns.elements()))) if factor and unknowns else factor


def dynamic(when_full: int | None = None) -> int:
    """A new dynamic dimension, typed as shape rules see it."""
    return cast(int, Dynamic(1, (_Unknown(next(_serials), when_full),)))


def is_dynamic(size: object) -> bool:
    return isinstance(size, Dynamic)


def declared(shape: Shape) -> Shape:
    """The shape as Paddle shows it."""
    return tuple(-1 if is_dynamic(n) else n for n in shape)


class _Attempt:
    """One call of a shape rule. It numbers the equalities that the rule asks about."""

    def __init__(self, assumed: set[int]) -> None:
        self.asked = 0
        self.fixed: dict[_Parts, int] = {}
        self._assumed = assumed

    def equal(self, size: Dynamic, other: Size) -> bool:
        self.asked += 1
        if self.asked in self._assumed and not isinstance(other, Dynamic):
            self.fixed[_parts(size)] = other
        return self.asked in self._assumed

    def settle(self, shape: Shape) -> Shape:
        return tuple(self.fixed.get(_parts(n), n) for n in shape)


_attempt: ContextVar[_Attempt | None] = ContextVar("simamp.shape_rule", default=None)


def assuming_equalities(rule: Callable[[], Result]) -> tuple[Result, Callable[[Shape], Shape]]:
    """Call a shape rule. Give its result, and a function that puts in the sizes that it fixed.

    To `n == 1` a rule hears no, so `squeeze` keeps n. If it then rejects its inputs, as `stack`
    does on hearing that n is not 3, the op needs that equality: it is assumed, and the rule is
    called again. The rule checks the real sizes when the program runs.
    """
    assumed: set[int] = set()
    while True:
        token = _attempt.set(attempt := _Attempt(assumed))
        try:
            return rule(), attempt.settle
        except ValueError:
            if not attempt.asked or attempt.asked in assumed:
                raise
            assumed.add(attempt.asked)
        finally:
            _attempt.reset(token)
