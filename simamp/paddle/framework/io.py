"""Checkpoints in Paddle's pickle format. Loading builds plain data and arrays, and nothing else."""

import copyreg
import io
import os
import pickle
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from simamp.errors import InputError
from simamp.files import replacing
from simamp.paddle._lacking import refuse
from simamp.paddle._runtime import is_static
from simamp.paddle.nn import Layer
from simamp.paddle.tensor import to_tensor
from simamp.paddle.tensor.tensor import Parameter, Tensor

_NAME_TABLE = "StructuredToParameterName@@"


def save(obj: Any, path: Any, protocol: int = 4, **configs: Any) -> None:
    refuse("save in static mode", obj=is_static())
    refuse("save", **configs)
    if not 2 <= protocol <= 4:
        raise ValueError(f"Expected 1<'protocol'<5, but received protocol={protocol}")
    if isinstance(obj, dict) and obj and all(isinstance(value, Tensor) for value in obj.values()):
        names = {key: tensor.name for key, tensor in obj.items()}
        obj = {**{key: tensor.numpy() for key, tensor in obj.items()}, _NAME_TABLE: names}
    if isinstance(path, io.IOBase):
        _Pickler(path, protocol).dump(obj)  # type: ignore[arg-type]
        return
    with replacing(Path(path)) as file:
        _Pickler(file, protocol).dump(obj)


class _Pickler(pickle.Pickler):
    dispatch_table = copyreg.dispatch_table | dict.fromkeys(  # type: ignore[assignment]
        (Tensor, Parameter), lambda tensor: (tuple, ((tensor.name, tensor.numpy()),))
    )

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Layer):
            raise ValueError("paddle do not support saving `paddle.nn.Layer` object.")
        return NotImplemented


def load(path: Any, **configs: Any) -> Any:
    as_arrays, keep_names = (
        configs.pop("return_numpy", False),
        configs.pop("keep_name_table", False),
    )
    refuse("load", **configs)
    if isinstance(path, io.IOBase):
        loaded = _unpickled(path, "this buffer")  # type: ignore[arg-type]
    elif os.path.isfile(path):
        with open(path, "rb") as file:
            loaded = _unpickled(file, path)
    else:
        raise ValueError(f"The ``path`` ({path}) to load model not exists.")

    def restored(name: str, array: Any) -> Any:
        if as_arrays:
            return array
        tensor = to_tensor(array)
        tensor.name = name
        return tensor

    if not isinstance(loaded, dict) or _NAME_TABLE not in loaded:
        # Where tensors were saved as (name, array), a bare array was an array.
        named = _holds_named(loaded)
        return _mapped(
            loaded,
            lambda x: (
                restored(*x)
                if _is_named(x)
                else restored("", x)
                if not named and isinstance(x, np.ndarray)
                else None
            ),
        )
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


def _unpickled(file: BinaryIO, source: object) -> Any:
    try:
        return _Unpickler(file, encoding="latin1").load()
    except _Refused as refusal:
        raise InputError(
            f"{source}: refused, since loading it would call {refusal}. simamp loads only tensors, "
            "arrays, numbers, text and containers of them. Save a state dict instead."
        ) from None
    except Exception as error:
        raise InputError(
            f"{source}: this is no whole checkpoint ({type(error).__name__}: {error})."
        ) from None


class _Refused(Exception):
    pass


def _plain_dtype(*args: Any) -> Any:
    """With object fields, an array's bytes would be taken for pointers."""
    dtype = np.dtype(*args)
    if dtype.kind not in "biufc":
        raise _Refused(f"numpy.dtype({args[0]!r})")
    return dtype


def _stored_tensor(code: str, names: Mapping[str, Any]) -> Any:
    """Paddle saves a DenseTensor as this one call of `eval`, which needs no evaluating."""
    if code != "data":
        raise _Refused("builtins.eval")
    return names["data"]


def _empty_array(kind: object, shape: object, dtype: object) -> Any:
    """The array that the next instruction fills. Its class is never called."""
    return np.empty(0)


def _latin1(text: str, encoding: str) -> bytes:
    return text.encode("latin1")


_ALLOWED: Mapping[str, Any] = {
    "_codecs.encode": _latin1,
    "builtins.complex": complex,
    "builtins.eval": _stored_tensor,
    "builtins.frozenset": frozenset,
    "builtins.set": set,
    "builtins.tuple": tuple,
    "collections.OrderedDict": OrderedDict,
    "numpy.core.multiarray._reconstruct": _empty_array,
    "numpy.core.multiarray.scalar": lambda dtype, data: np.frombuffer(data, dtype)[0],
    "numpy.dtype": _plain_dtype,
    "numpy.ndarray": None,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known = f"{module}.{name}".replace("numpy._core.", "numpy.core.").replace(
            "__builtin__.", "builtins."
        )
        if known not in _ALLOWED:
            raise _Refused(f"{module}.{name}")
        return _ALLOWED[known]
