"""Arguments that many of Paddle's functions share."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from simamp.arithmetic.formats import DType
from simamp.engine.machine import current_machine
from simamp.engine.mismatch import paddle_rejects
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.lacking import lacks, refuse
from simamp.framework.places import PlaceLike
from simamp.framework.runtime import on_place, runtime
from simamp.framework.tensor import Tensor, imported, moved, run
from simamp.ops.creation import Cast, Full

TensorFunction = Callable[..., Tensor]
Result = TypeVar("Result")
Axes = int | Iterable[int] | None
#: Paddle takes a tensor wherever it takes a number, or integers such as a shape.
Scalar = float | Tensor
IntArray = int | Sequence[int | Tensor] | Tensor
#: Whatever `to_tensor` can read.
TensorLike = Tensor | ArrayLike


def integers(values: IntArray | Axes) -> tuple[int, ...]:
    """A shape or some axes: a number, or a sequence or tensor of them. None gives none."""
    if values is None:
        return ()
    if isinstance(values, Tensor):
        return tuple(map(int, np.reshape(values.tolist(), -1)))
    items = tuple(values) if isinstance(values, Iterable) else (values,)
    if float in map(type, items):
        paddle_rejects(TypeError(f"(InvalidType) {values} must be list of int, but got float."))
    return tuple(map(int, items))


def with_sizes(function: TensorFunction) -> TensorFunction:
    """Let the shape, which comes first, also be given as separate integers."""

    @functools.wraps(function)
    def wrapper(*args: object, **kwargs: object) -> Tensor:
        if len(args) > 1 and isinstance(args[0], int):
            if all(isinstance(size, int | np.integer | Tensor) for size in args):
                return function(args, **kwargs)
            paddle_rejects(TypeError(f"(InvalidType) {list(args)} must be list of int."))
        return function(*args, **kwargs)

    return wrapper


def pair(value: IntArray) -> tuple[int, int]:
    values = integers(value)
    if len(values) not in (1, 2):
        raise ValueError(f"Expected one or two integers, but got {value!r}.")
    return values[0], values[-1]


def is_channels_last(data_format: str | None) -> bool:
    layout = (data_format or "NC").upper()
    if layout not in ("NC", "NCL", "NCW", "NCHW", "NCDHW", "NLC", "NWC", "NHWC", "NDHWC"):
        raise ValueError(
            f"data_format must be a layout such as 'NCHW' or 'NHWC', not {data_format!r}."
        )
    return not layout.startswith("NC")


def number(value: object) -> Any:
    """A Python number from any scalar, a tensor included."""
    if isinstance(value, Tensor):
        return value._number()
    if isinstance(value, complex | np.complexfloating):
        lacks("complex numbers")
    return value.item() if hasattr(value, "item") else value


def dtype_or_default(dtype: DTypeLike) -> DType:
    return runtime().default_dtype if dtype is None else numpy_dtype(dtype)


def as_dtype(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Cast only if another dtype is named."""
    if dtype is None or numpy_dtype(dtype) == x._array.dtype:
        return x
    return run(Cast(numpy_dtype(dtype)), x)


def operand(value: TensorLike, like: Tensor) -> Tensor:
    """A tensor for the other side of a binary op. A number takes the dtype of `like`."""
    if isinstance(value, Tensor):
        return value
    with on_place(like.place):
        if np.isscalar(value):
            return run(Full((), like._array.dtype, number(value)))
        return Tensor._of(imported(value), current_machine().place)


def second(value: TensorLike, like: Tensor, *, or_number: bool = False) -> Tensor:
    """`operand`, for a function where Paddle takes only a tensor, or also a number."""
    if not isinstance(value, Tensor) and not (or_number and np.isscalar(value)):
        got = type(value).__name__
        paddle_rejects(ValueError(f"(InvalidArgument) argument 'y' must be Tensor, but got {got}."))
    return operand(value, like)


def second_in_place(value: TensorLike, target: Tensor) -> Tensor:
    other = second(value, target)
    ends = zip(other.shape[::-1], target.shape[::-1], strict=False)
    if other.ndim > target.ndim or any(theirs > own == 1 for theirs, own in ends):
        message = "The shape of broadcast output is different from that of inplace tensor."
        paddle_rejects(ValueError(message))
    return other


def deliver(result: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        return result
    out._write(result._array)
    # In eager mode, values that need no gradient leave `out` where it was on the tape.
    if not result._stop_gradient or (current_machine().mode.is_static and not out.is_leaf):
        out._edge, out._stop_gradient = result._edge, result._stop_gradient
    return out


def with_out(function: TensorFunction) -> TensorFunction:
    """Add Paddle's keyword `out`, a tensor to hold the result."""

    @functools.wraps(function)
    def wrapper(*args: object, out: Tensor | None = None, **kwargs: object) -> Tensor:
        return deliver(function(*args, **kwargs), out)

    return _declare(wrapper, out=None)


def with_placement(function: TensorFunction, *, pinnable: bool = True) -> TensorFunction:
    """Add the keywords that say where a new tensor goes and whether it needs a gradient."""

    @functools.wraps(function)
    def wrapper(
        *args: object,
        device: PlaceLike = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
        **kwargs: object,
    ) -> Tensor:
        refuse(function.__name__, pin_memory=pin_memory)
        with on_place(device):
            result = function(*args, **kwargs)
        if device is not None and kwargs.get("out") is None:
            result = moved(result, device)  # One that is made like another begins beside that.
        result._stop_gradient = not requires_grad
        return result

    return _declare(
        wrapper, device=None, requires_grad=False, **{"pin_memory": False} if pinnable else {}
    )


with_device = functools.partial(with_placement, pinnable=False)


def _declare(wrapper: TensorFunction, **keywords: object) -> TensorFunction:
    signature = inspect.signature(wrapper)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in keywords.items()
    ]
    parameters = [*signature.parameters.values(), *added]
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return wrapper


def named(name: str, function: Callable[..., Result]) -> Callable[..., Result]:
    """Give a function made by a factory its own name."""
    function.__name__ = function.__qualname__ = name
    return function
