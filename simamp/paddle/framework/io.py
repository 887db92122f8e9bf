"""Checkpoints in Paddle's pickle format. Loading builds plain data and arrays, and nothing else."""

import copyreg
import io
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from simamp import paddle
from simamp.files import replacing
from simamp.framework.lacking import lacks, refuse
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Parameter, Tensor
from simamp.framework.unpickling import unpickle
from simamp.paddle.tensor import to_tensor

__all__ = ["load", "save"]

_NAME_TABLE = "StructuredToParameterName@@"


def save(obj: Any, path: Any, protocol: int = 4, **configs: Any) -> None:
    if is_static():
        lacks("paddle.save in static mode")
    refuse("save", **configs)
    if not 2 <= protocol <= 4:
        raise ValueError(f"Expected 1<'protocol'<5, but received protocol={protocol}")
    if _is_flat_state(obj):
        names = {key: x.name for key, x in obj.items() if isinstance(x, Tensor)}
        obj = {**obj, **{key: obj[key].numpy() for key in names}, _NAME_TABLE: names}
    if isinstance(path, io.IOBase):
        _Pickler(path, protocol).dump(obj)
        return
    with replacing(Path(path)) as file:
        _Pickler(file, protocol).dump(obj)


def _is_flat_state(obj: object) -> bool:
    """Tensors, and beside them only dicts that hold none, such as a schedule's state."""
    values = list(obj.values()) if isinstance(obj, dict) else []
    others = [x for x in values if not isinstance(x, Tensor)]
    return len(others) < len(values) and all(
        isinstance(x, dict) and not _holds_tensor(x) for x in others
    )


def _holds_tensor(x: object) -> bool:
    if isinstance(x, dict | list | tuple):
        return any(map(_holds_tensor, x.values() if isinstance(x, dict) else x))
    return isinstance(x, Tensor)


class _Pickler(pickle.Pickler):
    dispatch_table = copyreg.dispatch_table | dict.fromkeys(
        (Tensor, Parameter), lambda tensor: (tuple, ((tensor.name, tensor.numpy()),))
    )

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, paddle.nn.Layer):
            raise ValueError("paddle do not support saving `paddle.nn.Layer` object.")
        return NotImplemented


def load(path: Any, **configs: Any) -> Any:
    as_arrays, keep_names = (
        configs.pop("return_numpy", False),
        configs.pop("keep_name_table", False),
    )
    refuse("load", **configs)
    if isinstance(path, io.IOBase):
        loaded = unpickle(path, "this buffer")  # type: ignore[arg-type]
    elif os.path.isfile(path):
        with open(path, "rb") as file:
            loaded = unpickle(file, path)
    else:
        raise ValueError(f"The ``path`` ({path}) to load model not exists.")

    def restored(name: str, array: Any) -> Any:
        if as_arrays:
            return np.asarray(array)
        tensor = to_tensor(array)
        tensor.name = name
        return tensor

    def convert(x: Any) -> Any:
        if isinstance(x, np.ndarray):  # Where tensors were saved with names, this was no tensor.
            return np.asarray(x) if has_names else restored("", x)
        return restored(*x) if _is_named(x) else None

    if not isinstance(loaded, dict) or _NAME_TABLE not in loaded:
        has_names = _holds_named(loaded)
        return _mapped(loaded, convert)
    names = loaded[_NAME_TABLE] if keep_names else loaded.pop(_NAME_TABLE)
    return loaded | {key: restored(name, loaded[key]) for key, name in names.items()}


def _is_named(x: Any) -> bool:
    return (
        isinstance(x, tuple)
        and len(x) == 2
        and isinstance(x[0], str)
        and isinstance(x[1], np.ndarray)
    )


def _holds_named(x: Any) -> bool:
    items = x.values() if isinstance(x, dict) else x if isinstance(x, list | tuple) else ()
    return _is_named(x) or any(map(_holds_named, items))


def _mapped(x: Any, convert: Callable[[Any], Any]) -> Any:
    """Replace what `convert` does not answer with None, at any depth."""
    if (converted := convert(x)) is not None:
        return converted
    if isinstance(x, dict):
        return type(x)((key, _mapped(value, convert)) for key, value in x.items())
    return type(x)(_mapped(item, convert) for item in x) if isinstance(x, list | tuple) else x
