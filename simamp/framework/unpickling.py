"""Reading other people's pickles. Only plain data, arrays and tensors can come out.

The file never gets hold of a real class or function, which it could alter or misuse, but only of
stand-ins that build a value from its parts.
"""

import argparse
import array
import dataclasses
import datetime
import decimal
import fractions
import pathlib
import pickle
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, BinaryIO, NoReturn

import numpy as np

from simamp.errors import InputError
from simamp.framework import pickled_arrays
from simamp.framework.dtypes import DataType, VarType
from simamp.framework.nested import Fields, replaced
from simamp.framework.pickled_arrays import PickledArray, PickledType, as_bytes
from simamp.framework.tensor import Tensor


def unpickle(file: BinaryIO, source: object) -> Any:
    try:
        return _without_stand_ins(_Unpickler(file, encoding="latin1").load())
    except _Refused as refusal:
        raise InputError(
            f"{source}: refused, since loading it would call {refusal}. simamp loads only tensors, "
            "arrays, plain values, and containers and dataclasses of them. "
            "Save a state dict instead."
        ) from None
    except Exception as error:
        raise damaged(source, f"{type(error).__name__}: {error}") from None


def damaged(source: object, problem: str) -> InputError:
    return InputError(f"{source}: this is no whole checkpoint ({problem}). Save it again.")


class _Refused(Exception):
    pass


class _Name:
    """What the file names. Calling it calls `build`, and as a value it means `meaning`."""

    def __init__(self, name: str, build: Callable[..., Any] | None, meaning: object) -> None:
        self._name, self._build, self._meaning = name, build, meaning

    def __call__(self, *arguments: Any) -> Any:
        return (self._build or self._refuse)(*arguments)

    def __setstate__(self, state: object) -> NoReturn:
        self._refuse()

    def meaning(self) -> Any:
        return self._refuse() if self._meaning is None else self._meaning

    def _refuse(self, *arguments: object) -> NoReturn:
        raise _Refused(self._name)


class _PickledTensor:
    """One that `pickle` wrote, as opposed to `paddle.save`."""

    def __init__(self, values: PickledArray, stop_gradient: bool = True) -> None:
        self.values, self.stop_gradient = values, stop_gradient

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.stop_gradient = state.get("_stop_gradient", True)


def _stored_tensor(code: str, names: Mapping[str, Any]) -> Any:
    """Paddle saves a DenseTensor as this one call of `eval`, which needs no evaluating."""
    if code != "data":
        raise _Refused("builtins.eval")
    return names["data"]


def _filled(kind: Callable[..., Any]) -> Callable[..., Any]:
    """From items that the file holds, and not from a range, which it could make endless."""

    def build(items: Any = (), *rest: Any) -> Any:
        if not isinstance(items, list | tuple | dict):
            raise TypeError(f"a container cannot be made of a {type(items).__name__}")
        return kind(items, *rest)

    return build


def _default_dict(factory: _Name | None = None) -> defaultdict[Any, Any]:
    return defaultdict(factory and factory.meaning())


def _fraction(*parts: Any) -> fractions.Fraction:
    numbers = parts[0].split("/") if isinstance(parts[0], str) else parts
    return fractions.Fraction(*map(int, numbers)) if len(parts) == 1 else fractions.Fraction(*parts)


def _reconstructed(kind: object, base: object, state: object) -> Any:
    """How protocols 0 and 1 make an instance."""
    if kind not in _BY_NEW.values():
        raise _Refused("copyreg._reconstructor")
    return kind()  # type: ignore[operator]


def _class_giving(make: Callable[[], object]) -> type:
    """For what a pickle makes with `__new__`, which only a class will do for."""

    def refuse(state: object) -> NoReturn:
        raise _Refused("setattr")

    return type("New", (), {"__new__": lambda cls: make(), "__setstate__": staticmethod(refuse)})


_BY_NEW: Mapping[str, type] = {
    "argparse.Namespace": _class_giving(argparse.Namespace),
    "simamp.framework.tensor.Size": _class_giving(list),
    "simamp.paddle.tensor.tensor.Size": _class_giving(list),
}
#: Types, each with what builds one. With None, the file may mention it but not call it.
_TYPES: Mapping[type, Callable[..., Any] | None] = {
    **dict.fromkeys((bool, int, float, str, object, *np.sctypeDict.values())),
    **{
        kind: _filled(kind)
        for kind in (list, tuple, dict, set, frozenset, OrderedDict, Counter, deque)
    },
    **{
        kind: kind
        for kind in (
            *(complex, range, slice, decimal.Decimal, types.SimpleNamespace),
            *(datetime.date, datetime.time, datetime.datetime),
            *(datetime.timedelta, datetime.timezone),
            *(pathlib.PurePosixPath, pathlib.PureWindowsPath, type(pathlib.Path())),
        )
    },
    bytes: lambda: b"",
    bytearray: lambda data=b"", encoding=None: bytearray(as_bytes(data)),
    array.array: lambda code, items=(): _filled(lambda items: array.array(code, items))(items),
    defaultdict: _default_dict,
    fractions.Fraction: _fraction,
    np.ndarray: None,
    np.dtype: PickledType,
}
_TYPE_NAMED = {
    f"{kind.__module__.removesuffix('._local')}.{kind.__name__}": kind for kind in _TYPES
}
_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "_codecs.encode": lambda text, encoding: as_bytes(text),
    "array._array_reconstructor": lambda kind, *parts: vars(array)["_array_reconstructor"](
        array.array, *parts
    ),
    "builtins.eval": _stored_tensor,
    "copyreg._reconstructor": _reconstructed,
    "numpy.core.multiarray._reconstruct": pickled_arrays.empty_array,
    "numpy.core.multiarray.scalar": pickled_arrays.scalar,
    "numpy.core.numeric._frombuffer": pickled_arrays.array_from_buffer,
    "paddle.base.dygraph.math_op_patch._rebuild_tensor": lambda values, dtype, place, trains: (
        _PickledTensor(values, not trains)
    ),
    "paddle.base.libpaddle.Size": _filled(list),
    "simamp.framework.dtypes.DataType": lambda number: _Name("a dtype", None, DataType(number)),
    "simamp.framework.dtypes.VarType": lambda number: _Name("a dtype", None, VarType(number)),
    "simamp.framework.tensor.unpickled": lambda kind, values, on_host: _PickledTensor(values),
}
_ONLY_MENTIONED = ("simamp.framework.tensor.Tensor", "simamp.framework.parameters.Parameter")
#: By what other versions of Python and numpy call them.
_MODULES = {
    "__builtin__": "builtins",
    "copy_reg": "copyreg",
    "numpy._core.multiarray": "numpy.core.multiarray",
    "numpy._core.numeric": "numpy.core.numeric",
    "pathlib._local": "pathlib",
}
_NAMES = {"xrange": "range", "unicode": "str", "long": "int"}
#: Describes a distributed checkpoint. Borrowed code imports it only when it first uses it.
_METADATA = "paddle.distributed.flex_checkpoint.dcp.metadata"
_PICKLING_HOOKS = ("__setstate__", "__del__", "__slots__")


def _plain_dataclass(module: str, name: str) -> type | None:
    """One that the program has imported already, and that only holds its fields."""
    is_metadata = module.removeprefix("simamp.") == _METADATA
    home = import_module(f"simamp.{_METADATA}") if is_metadata else sys.modules.get(module)
    kind = getattr(home, "__dict__", {}).get(name)
    if not isinstance(kind, type) or not dataclasses.is_dataclass(kind):
        return None
    is_plain = kind.__new__ is object.__new__ and not any(hasattr(kind, x) for x in _PICKLING_HOOKS)
    return kind if is_plain else None


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        today = _NAMES.get(name, name) if module == "__builtin__" else name
        known = f"{_MODULES.get(module, module)}.{today}"
        if known in _BY_NEW:
            return _BY_NEW[known]
        if kind := _TYPE_NAMED.get(known):
            return _Name(known, _TYPES[kind], kind)
        if known in _FUNCTIONS or known in _ONLY_MENTIONED:
            return _Name(known, _FUNCTIONS.get(known), None)
        if plain := _plain_dataclass(module, name):
            return _class_giving(lambda: Fields(plain))
        raise _Refused(f"{module}.{name}")


def _without_stand_ins(loaded: Any) -> Any:
    tensors: dict[_PickledTensor, Tensor] = {}

    def meant(x: Any) -> Any:
        if isinstance(x, _PickledTensor):
            if x not in tensors:
                tensors[x] = Tensor(np.asarray(x.values), stop_gradient=bool(x.stop_gradient))
            return tensors[x]
        if isinstance(x, _Name):
            return x.meaning()
        return x.dtype if isinstance(x, PickledType) else NotImplemented

    return replaced(loaded, meant)
