"""What a tensor holds in place of an array, before it has memory or after it gives that up."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NoReturn, cast

from simamp.arithmetic.formats import FLOAT32, Array, DType


@dataclass(frozen=True, eq=False)
class Unallocated:
    shape: tuple[int, ...]
    dtype: DType

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> NoReturn:
        raise RuntimeError(
            "(PreconditionNotMet) Tensor holds no memory: it was cleared, or never given values."
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or name in ("declared_shape", "name"):
            raise AttributeError(name)
        self.__array__()


def unallocated(shape: Iterable[int] = (), dtype: DType = FLOAT32) -> Array:
    return cast(Array, Unallocated(tuple(shape), dtype))
