"""The default dtype."""

from simamp.arithmetic.formats import FLOATS
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.runtime import runtime

__all__ = ["get_default_dtype", "set_default_dtype"]


def set_default_dtype(d: DTypeLike) -> None:
    if numpy_dtype(d) not in FLOATS:
        raise TypeError(
            "set_default_dtype only supports [float16, float32, float64, bfloat16] , "
            f"but received {d}"
        )
    runtime().default_dtype = numpy_dtype(d)


def get_default_dtype() -> str:
    return runtime().default_dtype.name
