"""The values that each parameter of a `_C_ops` entry might have had, given the op that it ran."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from types import FunctionType, NoneType, UnionType
from typing import Any, SupportsFloat, get_args

import numpy as np
from msgspec import structs

from simamp.compare.repro.irregular import Current, Input, known_arguments
from simamp.engine.op import Arrays, Op
from simamp.framework.dtypes import DataType
from simamp.framework.places import Place
from simamp.framework.tensor import Tensor

_LAYOUTS = {3: ("NCL", "NLC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}
_INTEGER_LISTS = {Sequence[int], Sequence[int | Tensor]}
#: A list of tensors has at most so many other inputs on either side of it.
_MOST_NEIGHBOURS = 5


def fields_of(op: Op) -> dict[str, Any]:
    """With those of any op that it wraps."""
    fields: dict[str, Any] = {}
    for name, value in structs.asdict(op).items():
        fields |= fields_of(value) if isinstance(value, Op) else {name: value}
    return fields


def guesses(entry: Callable[..., Any], op: Op, inputs: Arrays, outputs: Arrays) -> list[list[Any]]:
    """For each parameter, the likeliest first."""
    present = [Input(i) for i, x in enumerate(inputs) if x is not None]
    arrays = [x for x in (*outputs, *inputs) if x is not None]
    fields, known = fields_of(op), known_arguments(op, inputs)
    words = [
        *(layout for x in arrays for layout in _LAYOUTS.get(x.ndim, ())),
        *_words_in(inspect.unwrap(entry)),
        *_LAYOUTS[4],
    ]
    found: list[list[Any]] = []
    tensors_before = 0
    for parameter in inspect.signature(entry).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY or parameter.name == "name":
            break
        if parameter.kind is parameter.VAR_POSITIONAL:
            return found + [[value] for value in known.get(parameter.name, ())]
        kinds = _kinds(parameter)
        default = [] if parameter.default is parameter.empty else [parameter.default]
        if kinds & _INTEGER_LISTS and isinstance(parameter.default, int):
            default = []  # Paddle wants one for each axis.
        absent = [None] if NoneType in kinds else []
        if parameter.name in known:
            values = [known[parameter.name]]
        elif kinds <= {Tensor, NoneType}:
            values = [*absent, *present[tensors_before:], *present[:tensors_before]]
            tensors_before += 1
        elif Sequence[Tensor] in kinds:
            values = [*absent, *_runs(present)]
        elif Place in kinds:
            values = [Current.PLACE]
        else:
            own = [fields[name] for name in _by_likeness(parameter.name, list(fields))]
            values = [*default, *_attributes(kinds, own, arrays, words), *absent]
        found.append(list({repr(value): value for value in values}.values()) or [None])
    return found


def _kinds(parameter: inspect.Parameter) -> set[Any]:
    annotation = parameter.annotation
    is_union = isinstance(annotation, UnionType) or NoneType in get_args(annotation)
    return set(get_args(annotation)) if is_union else {annotation}


def _attributes(kinds: set[Any], own: list[Any], arrays: list[Any], words: list[str]) -> list[Any]:
    if DataType in kinds:
        return [*(x for x in own if isinstance(x, np.dtype)), *(x.dtype for x in arrays)]
    numbers = [*_numbers(tuple(own)), 0, 1, -1, *(n for x in arrays for n in x.shape)]
    values: list[Any] = []
    if kinds & _INTEGER_LISTS:
        singles: list[list[float]] = [[x] for x in own if type(x) is int]
        rows = [row for x in own for row in _rows(x)]
        rows += [*singles, list(arrays[0].shape), []]
        values += [row for row in rows if all(isinstance(x, int) for x in row)]
    elif Sequence[float] in kinds:
        values += [*([float(x) for x in row] for field in own for row in _rows(field)), []]
    elif kinds & {float, SupportsFloat}:
        values += [x if Tensor in kinds else float(x) for x in numbers]
    elif int in kinds:
        values += [x for x in numbers if isinstance(x, int)]
    if bool in kinds:
        values += [False, True]
    if str in kinds:
        values += [*words, *(x for x in own if isinstance(x, str))]
    return values


def _rows(field: object) -> list[list[int | float]]:
    """Pairs of widths are given as one for each axis, or axis by axis, or side by side."""
    if not isinstance(field, tuple):
        return []
    if not field or not all(isinstance(item, tuple) and len(item) == 2 for item in field):
        return [list(_numbers(field))]
    before, after = map(list, zip(*field, strict=True))
    return [*[before] * (before == after), list(_numbers(field)), before + after]


def _by_likeness(name: str, others: list[str]) -> list[str]:
    return sorted(others, key=lambda other: -SequenceMatcher(None, name, other).ratio())


def _numbers(value: object) -> Iterator[int | float]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _numbers(item)
    elif isinstance(value, np.number):
        yield value.item()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield value


def _runs(inputs: list[Input]) -> list[list[Input]]:
    margins = range(min(_MOST_NEIGHBOURS, len(inputs)))
    runs = [inputs[before : len(inputs) - after] for before in margins for after in margins]
    return [run for run in runs if run]


def _words_in(function: Callable[..., Any], depth: int = 2) -> Iterator[str]:
    """The strings that it and its helpers know, such as the names of modes."""
    if not isinstance(function, FunctionType):
        return
    for constant in function.__code__.co_consts:
        for word in constant if isinstance(constant, tuple | frozenset) else (constant,):
            if isinstance(word, str) and word.isidentifier():
                yield word
    for name in function.__code__.co_names if depth else ():
        helper = function.__globals__.get(name)
        if isinstance(helper, dict):
            yield from (word for word in helper if isinstance(word, str))
        elif callable(helper):
            yield from _words_in(helper, depth - 1)
