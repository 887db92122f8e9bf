"""Checkpoints in Paddle's formats. Loading builds plain data and arrays, and nothing else."""

import io
import os
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from simamp import paddle
from simamp.arithmetic.formats import Array
from simamp.files import replacing
from simamp.framework import binary_tensor
from simamp.framework.dense import DenseTensor
from simamp.framework.dtypes import DataType, VarType
from simamp.framework.lacking import lacks, refuse
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.nested import replaced, within
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Size, Tensor, imported_again
from simamp.framework.unpickling import damaged, unpickle
from simamp.paddle.tensor import to_tensor

__all__ = ["load", "save"]

_NAME_TABLE = "StructuredToParameterName@@"
#: Protocols 2 and 3 cannot hold 4 GiB in one piece, so Paddle cuts large parameters up.
_SLICE_TABLE = "UnpackBigParamInfor@@"

_Place = str | os.PathLike[str] | io.IOBase


def save(obj: Any, path: _Place, protocol: int = 4, **configs: Any) -> None:
    if is_static():
        lacks("paddle.save in static mode")
    is_binary = configs.pop("use_binary_format", False)
    protocol = configs.pop("pickle_protocol", None) or protocol
    refuse("save", **configs)
    if not 2 <= protocol <= 4:
        raise ValueError(f"Expected 1<'protocol'<5, but received protocol={protocol}")
    _check_path(path)
    if is_binary and not isinstance(obj, Tensor | DenseTensor):
        raise NotImplementedError(f"use_binary_format takes one Tensor, not {type(obj)}.")
    if _is_flat_state(obj):
        names = {key: x.name for key, x in obj.items() if isinstance(x, Tensor)}
        obj = {**obj, **{key: obj[key].numpy() for key in names}, _NAME_TABLE: names}
    with _opened(path, replacing) as file:
        if is_binary:
            binary_tensor.write_tensor(file, np.asarray(obj))
        else:
            _Pickler(file, protocol).dump(obj)


def _check_path(path: _Place) -> None:
    if not isinstance(path, str | io.BytesIO):
        paddle_rejects(ValueError(f"only supports a str or a `BytesIO`, but got {type(path)}"))


def _opened(
    path: _Place, opener: Callable[[Path], AbstractContextManager[BinaryIO]]
) -> AbstractContextManager[BinaryIO]:
    return nullcontext(cast(BinaryIO, path)) if isinstance(path, io.IOBase) else opener(Path(path))


def _is_flat_state(obj: object) -> bool:
    """Tensors, and beside them only dicts that hold none, such as a schedule's state."""
    values = list(obj.values()) if isinstance(obj, dict) else []
    others = [x for x in values if not isinstance(x, Tensor)]
    return (
        len(others) < len(values)
        and all(isinstance(x, dict) for x in others)
        and not any(isinstance(x, Tensor) for x in within(others))
    )


class _Pickler(pickle.Pickler):
    """Writes nothing that only simamp could read, where Paddle has a form for it."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, paddle.nn.Layer):
            raise ValueError("paddle do not support saving `paddle.nn.Layer` object.")
        if isinstance(obj, Tensor):
            return tuple, ((obj.name, obj.numpy()),)
        if isinstance(obj, DenseTensor):
            return eval, ("data", {"data": np.asarray(obj)})
        if isinstance(obj, Size):
            paddle_rejects(NotImplementedError("A paddle.Size cannot be saved. Make it a list."))
            return list, (tuple(obj),)
        if isinstance(obj, DataType | VarType):
            return type(obj), (obj.value,)
        return NotImplemented


def load(path: _Place, **configs: Any) -> Any:
    as_arrays = configs.pop("return_numpy", False)
    keep_names = configs.pop("keep_name_table", False)
    refuse("load", **configs)
    _check_path(path)
    if not isinstance(path, io.IOBase) and not os.path.isfile(path):
        raise ValueError(f"The ``path`` ({path}) to load model not exists.")
    source = "this buffer" if isinstance(path, io.IOBase) else path
    with _opened(path, lambda path: path.open("rb")) as file:
        loaded = (binary_tensor.read_tensor if _is_binary(file) else unpickle)(file, source)

    restored = (lambda name, array: array) if as_arrays else _Tensors().named
    if isinstance(loaded, dict):
        try:
            _join_slices(loaded)
            names = dict(loaded.get(_NAME_TABLE, {}))
            arrays = {key: loaded[key] for key in names if isinstance(loaded[key], np.ndarray)}
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise damaged(source, f"its tables do not fit its contents: {error!r:.80}") from None
        if _NAME_TABLE in loaded:
            if not keep_names:
                del loaded[_NAME_TABLE]
            for key, array in arrays.items():
                loaded[key] = restored(names[key], array)
            return loaded

    has_names = any(map(_is_named, within(loaded)))

    def converted(x: Any) -> Any:
        if isinstance(x, np.ndarray):  # Where tensors were saved with names, this was no tensor.
            return x if has_names else restored("", x)
        return restored(*x) if _is_named(x) else NotImplemented

    return replaced(loaded, converted)


def _is_binary(file: BinaryIO) -> bool:
    if not file.seekable():
        return False
    first = file.read(1)
    file.seek(-len(first), os.SEEK_CUR)
    return first == binary_tensor.FIRST_BYTE


def _join_slices(state: dict[Any, Any]) -> None:
    for key, cut in state.pop(_SLICE_TABLE, {}).items():
        slices = [state.pop(name) for name in cut["slices"]]
        if not all(isinstance(part, np.ndarray) for part in slices):
            raise TypeError("a slice is no array")
        state[key] = np.concatenate(slices).reshape(cut["OriginShape"])


class _Tensors:
    """Makes a tensor for each mention of an array, but copies the array only once."""

    def __init__(self) -> None:
        self._first: dict[int, tuple[Array, Tensor]] = {}

    def named(self, name: str, array: Array) -> Tensor | Array:
        """An array that no tensor can hold, such as one of text, stays an array."""
        if id(array) in self._first:
            tensor = imported_again(self._first[id(array)][1])
        elif _is_numeric(array):
            try:
                tensor = to_tensor(array.astype(array.dtype.newbyteorder("="), copy=False))
            except (TypeError, ValueError, NotImplementedError):
                return array
            self._first[id(array)] = array, tensor
        else:
            return array
        tensor.name = name
        return tensor


def _is_numeric(x: object) -> bool:
    return isinstance(x, np.ndarray) and x.dtype.kind in "biufc"


def _is_named(x: object) -> bool:
    return isinstance(x, tuple) and len(x) == 2 and isinstance(x[0], str) and _is_numeric(x[1])
