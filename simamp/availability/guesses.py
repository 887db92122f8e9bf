"""Arguments to try on a function, from its signature alone."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import Parameter
from typing import Any

import numpy as np

from simamp import paddle
from simamp.engine.op import Shape
from simamp.paddle.tensor.creation import to_tensor

#: Makes a value, given the shape of the call's main tensor.
Guess = Callable[[Shape], Any]


def _tensor(value: float, axes: slice = slice(None)) -> Guess:
    def guess(shape: Shape) -> paddle.Tensor:
        values = np.full(shape[axes], value)
        if not isinstance(value, float):
            return to_tensor(values)
        if values.shape == (2, 2):  # So that a matrix has an inverse.
            values += np.eye(2) / 4
        return to_tensor(values, paddle.get_default_dtype())

    return guess


def constant(value: object) -> Guess:
    return lambda shape: value


FLOATS = _tensor(0.5)
VECTOR = _tensor(0.5, slice(1))
_TENSORS = (
    FLOATS,
    _tensor(1, slice(-1)),
    VECTOR,
    _tensor(1),
    _tensor(True),
)
_TENSOR_LISTS: tuple[Guess, ...] = (lambda shape: [FLOATS(shape), FLOATS(shape)],)
_NUMBERS = (constant(2), constant(1), constant(0))
_SIZES: tuple[Guess, ...] = (
    lambda shape: list(shape[2:]),
    list,
    lambda shape: list(range(len(shape))),
    lambda shape: [1] * (2 * len(shape) - 4),
)


def parameters(function: Callable[..., Any]) -> dict[str, Parameter]:
    return {
        name: parameter
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    }


def guesses_for(parameter: Parameter) -> Sequence[Guess]:
    """The likeliest first. No text is ever made up, so no call can name a file or an address."""
    hint = re.sub(r"<class '|simamp[\w.]*\.|collections\.abc\.", "", str(parameter.annotation))
    if "dtype" in parameter.name:
        return (constant("float32"), constant("float64"))
    if re.match(r"(Sequence|list)\[Tensor|Tensor \| (Sequence|list)\[Tensor", hint):
        return (*_TENSOR_LISTS, *_SIZES)
    is_tensor = hint.startswith("Tensor") and not re.search(r"\bint\b", hint)
    if is_tensor or parameter.annotation is Parameter.empty:
        return (*_TENSORS, *_NUMBERS[:2], *_SIZES[:2])
    if re.fullmatch(r"int('>)?", hint):
        return _NUMBERS
    if re.fullmatch(r"float('>)?", hint):
        return (constant(0.5), constant(2.0))
    return (*_NUMBERS[:2], *_SIZES, FLOATS, constant(0.5), *_TENSOR_LISTS)


def combinations(options: Mapping[Any, Sequence[Guess]], cost: int) -> Iterator[dict[Any, Guess]]:
    """One guess for each key, whose places in their lists add up to `cost`."""
    if not options:
        yield from [{}] * (cost == 0)
        return
    (key, guesses), *others = options.items()
    for place, guess in enumerate(guesses[: cost + 1]):
        for rest in combinations(dict(others), cost - place):
            yield {key: guess, **rest}
