"""Reading other people's pickles. Only plain data and numeric arrays can come out.

Even numpy's own constructors are kept from the file: given the right state, they would take its
bytes for pointers.
"""

import pickle
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from simamp.errors import InputError


def unpickle(file: BinaryIO, source: object) -> Any:
    try:
        return _Unpickler(file, encoding="latin1").load()
    except _Refused as refusal:
        raise InputError(
            f"{source}: refused, since loading it would call {refusal}. simamp loads only tensors, "
            "arrays, numbers, text and containers of them. Save a state dict instead."
        ) from None
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise InputError(
            f"{source}: this is no whole checkpoint ({problem}). Save it again."
        ) from None


class _Refused(Exception):
    pass


class _NumericType:
    def __init__(self, code: str, *flags: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biufc":
            raise _Refused(f"numpy.dtype({code!r})")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(">" if state[1] == ">" else "<")


class _Array(np.ndarray[Any, Any]):
    def __setstate__(self, state: Any) -> None:
        _, shape, kind, is_fortran, data = state
        data = data.encode("latin1") if isinstance(data, str) else bytes(memoryview(data))
        checked: Any = 1, tuple(shape), kind.dtype, bool(is_fortran), data
        super().__setstate__(checked)


def _stored_tensor(code: str, names: Mapping[str, Any]) -> Any:
    """Paddle saves a DenseTensor as this one call of `eval`, which needs no evaluating."""
    if code != "data":
        raise _Refused("builtins.eval")
    return names["data"]


_ALLOWED: Mapping[str, Any] = {
    "_codecs.encode": lambda text, encoding: text.encode("latin1"),
    "builtins.bytes": lambda: b"",
    "builtins.complex": complex,
    "builtins.eval": _stored_tensor,
    "builtins.frozenset": frozenset,
    "builtins.set": set,
    "builtins.tuple": tuple,
    "collections.OrderedDict": OrderedDict,
    "numpy.core.multiarray._reconstruct": lambda *ignored: _Array((0,)),
    "numpy.core.multiarray.scalar": lambda kind, data: np.frombuffer(data, kind.dtype)[0],
    "numpy.dtype": lambda *arguments: _NumericType(*arguments),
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
