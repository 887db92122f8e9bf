"""Arrays that carry their rate of change along one direction, through a formula as it is written.

This is how gradients of gradients need no formulas of their own: see `Gradient.backward`.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NoReturn, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from simamp.arithmetic.formats import Array
from simamp.arithmetic.promotion import promoting
from simamp.device import Arithmetic


class Opaque(Exception):
    """A formula did something with a dual through which no tangent can be carried."""


class Dual(NDArrayOperatorsMixin):
    """`value + tangent * e`, where `e * e` is 0. Each level has an `e` of its own.

    Both parts are arrays, or duals of a lower level.
    """

    def __init__(self, value: Any, tangent: Any, level: int) -> None:
        value, tangent = (x if isinstance(x, Dual) else np.asarray(x) for x in (value, tangent))
        if tangent.shape != value.shape:
            tangent = np.broadcast_to(tangent, value.shape)
        self.value, self.tangent, self.level = promoting(value), promoting(tangent), level
        self.shape, self.dtype = value.shape, value.dtype
        self.ndim, self.size = value.ndim, value.size

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise Opaque

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        return linear(lambda part: part[index], self)

    def __setitem__(self, index: Any, new: Any) -> None:
        if level_of([new]) > self.level:
            raise Opaque
        value, tangent = split(new, self.level)
        self.value[index], self.tangent[index] = value, 0 if tangent is None else tangent

    def __getattr__(self, name: str) -> Any:
        if name == "T":
            return np.transpose(self)
        if name in _FLAT_METHODS:
            return getattr(constant(self), name)
        if name in _LINEAR_METHODS:
            return lambda *args, **kwargs: linear(lambda x: getattr(x, name)(*args, **kwargs), self)
        raise AttributeError(name) if name.startswith("_") else Opaque

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        if method != "__call__" or options or not isinstance(out, Dual | None):
            raise Opaque
        if ufunc in _FLAT_UFUNCS:
            return ufunc(*map(constant, operands))
        if ufunc not in _UFUNCS:
            raise Opaque
        result = chained(ufunc, _UFUNCS[ufunc], operands)
        if out is not None:
            out[...] = result
        return result if out is None else out

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        first, *rest = args
        if function is np.where:
            return linear(lambda a, b: np.where(constant(first), a, b), *rest)
        if function in (np.concatenate, np.stack):
            return linear(lambda *parts: function(parts, *rest, **kwargs), *first)
        if function is np.einsum and len(rest) == 1:
            return linear(lambda x: np.einsum(first, x), *rest)
        if function in _LINEAR_FUNCTIONS and not level_of(rest):
            return linear(lambda x: function(x, *rest, **kwargs), first)
        if function in _FLAT_FUNCTIONS and not level_of(rest):
            return function(constant(first), *rest, **kwargs)
        raise Opaque


def level_of(values: Iterable[object]) -> int:
    """The highest among them. That of an array is 0."""
    return max((x.level for x in values if isinstance(x, Dual)), default=0)


def split(x: Any, level: int) -> tuple[Any, Any]:
    """The value and the tangent, if any, at a level that is not below that of `x`."""
    return (x.value, x.tangent) if isinstance(x, Dual) and x.level == level else (x, None)


def constant(x: Any) -> Any:
    """The plain array, for a use that adds nothing to a formula's rate of change."""
    return constant(x.value) if isinstance(x, Dual) else x


def linear(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply a function that is linear in all its operands together."""
    if not (level := level_of(operands)):
        return function(*operands)
    parts = [split(x, level) for x in operands]
    value = linear(function, *(x for x, _ in parts))
    tangent = linear(function, *(_zeros_like(x) if t is None else t for x, t in parts))
    if isinstance(value, list):
        return [Dual(*pair, level) for pair in zip(value, tangent, strict=True)]
    return Dual(value, tangent, level)


def _zeros_like(x: Any) -> Any:
    return 0 if isinstance(x, int | float) else np.zeros_like(constant(x))


#: From an operand's tangent, the result and the operands, to the result's tangent.
Rule = Callable[..., Any]


def chained(function: Callable[..., Any], rules: Sequence[Rule], operands: Sequence[Any]) -> Dual:
    """The chain rule, with a rule for each operand."""
    level = level_of(operands)
    values, tangents = zip(*(split(x, level) for x in operands), strict=True)
    y = function(*values)
    first, *others = (
        rule(t, y, *values) for rule, t in zip(rules, tangents, strict=True) if t is not None
    )
    return Dual(y, sum(others, first), level)


def bilinear(function: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """Apply a function of plain arrays that is linear in each of the two."""
    if not level_of((a, b)):
        return promoting(function(np.asarray(a), np.asarray(b)))
    product = partial(bilinear, function)
    rules = lambda t, y, a, b: product(t, b), lambda t, y, a, b: product(a, t)
    return cast(Array, chained(product, rules, (a, b)))


_UFUNCS: dict[np.ufunc, tuple[Rule, ...]] = {
    np.add: (lambda t, y, a, b: t, lambda t, y, a, b: t),
    np.subtract: (lambda t, y, a, b: t, lambda t, y, a, b: -t),
    np.multiply: (lambda t, y, a, b: t * b, lambda t, y, a, b: a * t),
    np.divide: (lambda t, y, a, b: t / b, lambda t, y, a, b: -t * y / b),
    np.negative: (lambda t, y, x: -t,),
    np.absolute: (lambda t, y, x: t * np.sign(x),),
    np.square: (lambda t, y, x: 2 * t * x,),
    np.sqrt: (lambda t, y, x: t / (2 * y),),
}
_FLAT_UFUNCS = {
    np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal, np.isnan,
    np.isinf, np.isfinite, np.sign, np.signbit, np.floor, np.ceil, np.rint, np.trunc,
}  # fmt: skip
_LINEAR_FUNCTIONS = {
    np.atleast_1d, np.atleast_2d, np.broadcast_to, np.cumsum, np.diagonal, np.expand_dims, np.flip,
    np.moveaxis, np.repeat, np.reshape, np.roll, np.split, np.squeeze, np.swapaxes, np.take,
    np.take_along_axis, np.tile, np.transpose, np.tril, np.triu, np.zeros_like,
}  # fmt: skip
_FLAT_FUNCTIONS = {np.argmax, np.argmin, np.argsort, np.full_like, np.ones_like}
_LINEAR_METHODS = {"copy", "ravel", "reshape", "squeeze", "swapaxes", "take", "transpose"}
_FLAT_METHODS = {"argmax", "argmin"}


def _function(name: str, *rules: Rule) -> Callable[..., Any]:
    """One of the device's functions. Its rules take the arithmetic first."""

    def function(on: "DualArithmetic", *operands: Any) -> Any:
        if not level_of(operands):
            return getattr(Arithmetic, name)(on, *operands)
        bound = [lambda *parts, rule=rule: rule(on, *parts) for rule in rules]
        return chained(getattr(on, name), bound, operands)

    return function


class DualArithmetic(Arithmetic):
    """A device's arithmetic, on duals too."""

    def sum(self, x: Any, axes: tuple[int, ...], *, keepdims: bool = False) -> Any:
        return linear(lambda part: Arithmetic.sum(self, part, axes, keepdims=keepdims), x)

    def product(self, kind: Any, a: Any, b: Any, *, bias: Any = None, asked: Any = None) -> Any:
        if not level_of((a, b, bias)):
            return Arithmetic.product(self, kind, a, b, bias=bias, asked=asked)

        def product(a: Any, b: Any) -> Any:
            return self.product(kind, a, b, asked=asked)

        rules = lambda t, y, a, b: product(t, b), lambda t, y, a, b: product(a, t)
        result = chained(product, rules, (a, b)) if level_of((a, b)) else product(a, b)
        return result if bias is None else result + bias

    round = _function("round", lambda on, t, y, x: t)
    fma = _function(
        "fma",
        lambda on, t, y, a, b, c: t * b,
        lambda on, t, y, a, b, c: a * t,
        lambda on, t, y, a, b, c: t,
    )
    rsqrt = _function("rsqrt", lambda on, t, y, x: -0.5 * t * y * y * y)
    exp = _function("exp", lambda on, t, y, x: t * y)
    expm1 = _function("expm1", lambda on, t, y, x: t * (y + 1))
    log = _function("log", lambda on, t, y, x: t / x)
    log1p = _function("log1p", lambda on, t, y, x: t / (1 + x))
    sin = _function("sin", lambda on, t, y, x: t * on.cos(x))
    cos = _function("cos", lambda on, t, y, x: -t * on.sin(x))
    sinh = _function("sinh", lambda on, t, y, x: t * on.cosh(x))
    cosh = _function("cosh", lambda on, t, y, x: t * on.sinh(x))
    acos = _function("acos", lambda on, t, y, x: -t / np.sqrt(1 - x * x))
    tanh = _function("tanh", lambda on, t, y, x: t * (1 - y * y))
    erf = _function("erf", lambda on, t, y, x: t * (2 / math.sqrt(math.pi)) * on.exp(-x * x))
    normal_cdf = _function(
        "normal_cdf", lambda on, t, y, x: t * on.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    )
    power = _function(
        "power",
        lambda on, t, y, a, b: np.where(b == 0, 0, t * b * on.power(a, b - 1)),
        lambda on, t, y, a, b: np.where(a == 0, 0, t * y * on.log(a)),
    )
