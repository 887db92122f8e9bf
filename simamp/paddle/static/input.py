"""The inputs of a program."""

from collections.abc import Sequence

from simamp.framework.arguments import dtype_or_default
from simamp.framework.dtypes import DTypeLike, numpy_dtype, paddle_dtype
from simamp.framework.graph.builder import builder
from simamp.framework.lacking import refuse
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Tensor

__all__ = ["InputSpec", "data"]


def data(
    name: str, shape: Sequence[int | None], dtype: DTypeLike = None, lod_level: int = 0
) -> Tensor:
    assert is_static(), (
        "In PaddlePaddle 2.x, we turn on dynamic graph mode by default, and 'data()' is only "
        "supported in static graph mode. Call 'paddle.enable_static()' first."
    )
    refuse("static.data", lod_level=lod_level or None)
    return builder().feed(name, shape, dtype_or_default(dtype or None))


class InputSpec:
    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        self.shape = tuple(-1 if n is None else n for n in shape)
        self.dtype = paddle_dtype(numpy_dtype(dtype))
        self.name, self.stop_gradient = name, stop_gradient
