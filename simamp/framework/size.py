"""What `Tensor.shape` and `Tensor.size` give."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self, SupportsIndex


class Size(list[int]):
    """A list that also equals, and joins with, a tuple."""

    def __repr__(self) -> str:
        return f"paddle.Size({list(self)})"

    def __eq__(self, other: object) -> bool:
        return super().__eq__(list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return super().__ne__(list(other) if isinstance(other, tuple) else other)

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Size(found) if isinstance(index, slice) else found

    def __add__(self, other: Iterable[Any]) -> Any:
        return Size([*self, *other]) if isinstance(other, list | tuple) else NotImplemented

    def __radd__(self, other: Iterable[Any]) -> Any:
        return Size([*other, *self]) if isinstance(other, list | tuple) else NotImplemented

    def __mul__(self, times: SupportsIndex) -> "Size":
        return Size(super().__mul__(times))

    __rmul__ = __mul__

    def numel(self) -> int:
        return math.prod(self)


class TensorSize(int):
    """The number of elements. Calling it gives the shape, as PyTorch's `size()` does."""

    as_shape: Sequence[int]

    def __new__(cls, shape: Sequence[int]) -> Self:
        size = super().__new__(cls, math.prod(shape))
        size.as_shape = shape
        return size

    def __call__(self, dim: int | None = None) -> Size | int:
        return Size(self.as_shape) if dim is None else self.as_shape[dim]

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)
