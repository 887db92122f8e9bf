"""`paddle.Tensor`, and the dispatcher that runs ops on it. Other modules add its methods."""

import math
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np

from simamp.arithmetic.formats import BFLOAT16, FLOATS, Array, bits, canonical
from simamp.arithmetic.rounding import convert, widen
from simamp.device import Device
from simamp.engine.dimension import is_dynamic
from simamp.engine.dispatch import Dispatcher
from simamp.engine.events import InputEvent
from simamp.engine.machine import SHARE_TENSORS, current_machine
from simamp.engine.mismatch import is_users, paddle_rejects
from simamp.engine.odometer import ODOMETER
from simamp.engine.op import Op as Op
from simamp.engine.tape import edge_to, is_leaf
from simamp.engine.tensor import BaseTensor
from simamp.framework.cast_policy import autocast, promote
from simamp.framework.dtypes import DataType, DTypeLike, VarType, numpy_dtype, paddle_dtype
from simamp.framework.gradient_facts import facts_of
from simamp.framework.lacking import lacks, raise_if_unborrowed
from simamp.framework.places import Place, device_at, is_pinned, place_of
from simamp.framework.printing import printed
from simamp.framework.runtime import composition, runtime, unique_name
from simamp.framework.size import Size as Size
from simamp.framework.size import TensorSize
from simamp.framework.unallocated import Unallocated, unallocated
from simamp.ops.creation import Cast
from simamp.ops.creation import Size as ElementCount

Function = TypeVar("Function", bound=Callable[..., Any])
_NUMPY = tuple(map(int, np.__version__.split(".")[:2]))
_NO_VALUE: Any = range(0)
_COPIED = ("_stop_gradient", "_is_gradient")
_NOT_PICKLED = frozenset(
    {"_storage", "_view", "_viewed", "_place", "_placeholder", "_init_func"}
    | {"_edge", "_grad", "_grad_is_cleared", "_retains_gradient", "_hook_handles"}
)


class _TensorType(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        """A value of a program is a tensor to simamp, but no `paddle.Tensor` to its users."""
        if not issubclass(type(instance), cls):
            return False
        is_value = cls is Tensor and _is_symbol(instance._outline)
        if not is_value or current_machine().mode.values_are_tensors or composition() < 2:
            return True
        return not is_users(sys._getframe(1))


class Tensor(BaseTensor, metaclass=_TensorType):
    _grad: "Tensor | None"
    _retains_gradient = False
    #: A deep copy has no node on the tape until an op uses it, so no backward pass starts there.
    _is_bare_copy = False
    _name = ""
    persistable = False
    process_mesh = None
    _pinned: Place | None = None
    #: An array that stands in until the tensor is given values.
    _placeholder: Array | None = None
    # Makes `array + tensor` call the tensor's reflected operator.
    __array_ufunc__ = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """From values, from sizes, or from a dtype and a shape with no values yet."""
        first = args[0] if args else None
        if isinstance(first, DataType | VarType) or "dims" in kwargs:
            self._declare(*args, **kwargs)
        elif args and all(isinstance(size, int) for size in args):
            self._fill(np.zeros(args, np.float32), **kwargs)
        elif isinstance(values := kwargs.pop("data", first), list | tuple):
            kwargs.pop("dtype", None)  # Paddle ignores it.
            self._fill(np.array(_plain(values), np.float32), *args[1:], **kwargs)
        else:
            if type(first) is float:
                paddle_rejects(ValueError("(InvalidArgument) Tensor() cannot take a float."))
            self._fill(*args, **kwargs)

    @classmethod
    def _of(cls, array: Array, place: Device) -> Self:
        tensor = super()._of(array, place)
        if cls is Tensor and _is_symbol(array):
            tensor.__class__ = Value  # type: ignore[assignment]
        return tensor

    def _declare(
        self,
        dtype: DTypeLike,
        dims: list[int],
        name: str | None = None,
        type: VarType = VarType.DENSE_TENSOR,
        persistable: bool = False,
    ) -> None:
        if type is not VarType.DENSE_TENSOR:
            lacks(f"tensors of the kind {type}")
        self._rebind(unallocated(dims, numpy_dtype(dtype)))
        self._place, self._name, self.persistable = device_at(None), name or "", persistable

    def _fill(
        self,
        value: Any = _NO_VALUE,
        place: Any = None,
        persistable: bool | str = False,
        zero_copy: bool = False,
        name: str | None = None,
        stop_gradient: bool = True,
        *,
        device: Any = None,
    ) -> None:
        if isinstance(persistable, str):  # After a tensor and a place comes the name.
            name, persistable = persistable, False
        source = getattr(value, "_owner", value)  # That of a DenseTensor.
        self._rebind(imported(source))
        self._put(place or device or getattr(source, "place", None))
        if isinstance(source, Tensor) and self.place == source.place:
            self._share(source)
        self._placeholder = self._array if value is _NO_VALUE else None
        self._name, self._stop_gradient = name or "", stop_gradient
        self.persistable = bool(persistable)

    def _put(self, where: Any) -> None:
        """Pinned memory is the host's, but ops on it run on the card."""
        self._place = device_at(where)
        self._pinned = where if is_pinned(where) else None

    def _write(self, array: Array) -> None:
        current_machine().mode.will_write(self)
        super()._write(array)

    def _new_gradient(self, array: Array) -> "Tensor":
        """In the first composition, ops on a gradient stay off the tape."""
        gradient = Tensor._of(array, self._place)
        gradient._is_gradient = True
        gradient._stop_gradient = composition() < 2 or current_machine().mode.is_static
        return gradient

    @property
    def shape(self) -> list[int]:
        array = self._outline
        return Size(getattr(array, "declared_shape", array.shape))

    @property
    def ndim(self) -> int:
        return len(self._array.shape)

    @property
    def size(self) -> int:
        shape = self._outline.shape
        dynamic = is_dynamic(math.prod(shape))
        # With a dynamic dimension it is a tensor that the program computes, as in Paddle.
        return cast(int, run(ElementCount(), self)) if dynamic else TensorSize(shape)

    @property
    def dtype(self) -> DataType:
        return paddle_dtype(self._outline.dtype)

    @property
    def place(self) -> Place:
        return self._pinned or place_of(current_machine().own(self._place))

    @property
    def name(self) -> str:
        self._name = self._name or getattr(self._array, "name", "") or unique_name("eager_tmp")
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def stop_gradient(self) -> bool:
        return self._stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        if not isinstance(stop, bool | np.bool_ | None):
            kind = type(stop).__name__
            paddle_rejects(TypeError(f"(InvalidType) stop_gradient must be bool, but got {kind}"))
        self._stop_gradient, self._is_bare_copy = bool(stop), False

    @property
    def is_leaf(self) -> bool:
        return is_leaf(self)

    @property
    def grad(self) -> "Tensor | None":
        gradient = self._grad
        return gradient if gradient is not None and gradient._is_initialized() else None

    @grad.setter
    def grad(self, gradient: "Tensor | None") -> None:
        if not self.is_leaf:
            paddle_rejects(SystemError("(Fatal) Only leaf Tensor can be set grad."))
        self._grad = None if gradient is None else Tensor._of(gradient._array, gradient._place)
        self._grad_is_cleared = False

    @property
    def data(self) -> "Tensor":
        return self.detach()

    @data.setter
    def data(self, other: "Tensor") -> None:
        self._share(other)

    def dim(self) -> int:
        return self.ndim

    ndimension = dim

    def element_size(self) -> int:
        return self._array.dtype.itemsize

    def numpy(self, set_to_1d: bool = False, /) -> Array:
        """A copy of the values. bfloat16 comes as its bits, in uint16."""
        del set_to_1d  # Paddle's Python still passes it, and its C++ ignores it.
        array = np.array(self._array, order="C")
        return bits(array) if array.dtype == BFLOAT16 else array

    def item(self, *args: int) -> Any:
        """A tensor of a program has no number to give, and stands for its own."""
        if self._is_symbolic() and not args and self.size == 1:
            return self
        return self._number(*args)

    def _is_symbolic(self) -> bool:
        return hasattr(self._array, "declared_shape")

    def _number(self, *args: int) -> Any:
        if not args and self.size != 1:
            raise ValueError(
                "(InvalidArgument) Only one element tensors can be converted to Python scalars."
            )
        return widen(np.asarray(self._array)).item(*args)

    def tolist(self) -> Any:
        """As with `numpy`, bfloat16 comes as its bits."""
        return self.numpy().tolist()

    def detach(self) -> "Tensor":
        detached = Tensor._of(self._array, self._place)
        detached._share(self)
        detached._pinned = self._pinned
        return detached

    def set_value(self, value: Any) -> None:
        if isinstance(value, list | tuple):
            paddle_rejects(AssertionError("set_value only supports a Tensor or a numpy array."))
        array = value._array if isinstance(value, Tensor) else imported(value)
        assert array.shape == self._array.shape, (
            f"Variable Shape not match, Variable [ {self.name} ] need tensor with shape "
            f"{list(self.shape)} but load set tensor with shape {list(array.shape)}"
        )
        assert array.dtype == self._array.dtype, (
            f"Variable dtype not match, Variable [ {self.name} ] need tensor with dtype "
            f"{self.dtype}  but load tensor with dtype {paddle_dtype(array.dtype)}"
        )
        self._write(array)

    def value(self) -> Self:
        return self

    def _grad_ivar(self) -> "Tensor | None":
        return self.grad

    def _is_initialized(self) -> bool:
        outline = self._outline
        return outline is not self._placeholder and not isinstance(outline, Unallocated)

    def is_dense(self) -> bool:
        return True

    def is_dist(self) -> bool:
        return False

    def is_contiguous(self) -> bool:
        return self._array.flags.c_contiguous

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of a 0-D Tensor is wrong")
        return self._array.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        assert self.size == 1, (
            "When Variable is used as the condition of if/while , Variable can only contain one "
            "element."
        )
        return bool(self._number() > 0)  # As in Paddle, negative numbers and NaN are false.

    def __float__(self) -> float:
        assert self.size == 1, "only one element variable can be converted to float."
        return float(self._scalar())

    def __int__(self) -> int:
        assert self.size == 1, "only one element variable can be converted to int."
        return int(self._scalar())

    def __index__(self) -> int:
        if self._array.dtype in FLOATS or self.size != 1:
            raise TypeError("only an integer tensor of one element can serve as an index.")
        return int(self._scalar())

    def _scalar(self) -> Any:
        """Paddle converts through numpy, which since 2.4 takes only a 0-D array for a number."""
        if self.ndim and _NUMPY >= (2, 4) and is_users(sys._getframe(2)):
            paddle_rejects(
                TypeError("only 0-dimensional arrays can be converted to Python scalars")
            )
        return self._number()

    def __hash__(self) -> int:
        return id(self)

    def __format__(self, spec: str) -> str:
        return format(self._number(), spec) if not self.ndim else object.__format__(self, spec)

    def __repr__(self) -> str:
        head = f"Tensor(shape={list(self.shape)}, dtype={self._array.dtype}, place={self.place}"
        array = self._array
        if not isinstance(array, np.ndarray):
            return f"{head}, stop_gradient={self._stop_gradient})"
        values = printed(widen(array), indent=7)
        return f"{head}, stop_gradient={self._stop_gradient},\n       {values})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if SHARE_TENSORS in memo:
            return self
        copy = memo[id(self)] = self._of(self._array, self._place)
        kept = {k: v for k, v in vars(self).items() if not k.startswith("_") or k in _COPIED}
        vars(copy).update(kept, _is_bare_copy=type(self) is Tensor and composition() >= 2)
        if self._name:
            copy._name = unique_name(f"{self._name}_deepcopy")
        return copy

    def __copy__(self) -> Self:
        """Like pickling, it shares no storage."""
        copy = self._of(self._array, self._place)
        vars(copy).update(self._settings())
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        """The values and the settings, but as in Paddle no gradient, history or shared storage."""
        values = self.numpy() if isinstance(self._array, np.ndarray) else self._array
        return unpickled, (type(self), values, self._place.host is None), self._settings()

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _NOT_PICKLED}

    def __getattr__(self, name: str) -> Any:
        raise_if_unborrowed(type(self), name)
        raise AttributeError(f"simamp lacks paddle.Tensor.{name}.")

    if TYPE_CHECKING:

        def _operator(self, other: Any) -> "Tensor": ...
        def __neg__(self) -> "Tensor": ...

        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _operator
        __truediv__ = __rtruediv__ = __pow__ = __gt__ = __ge__ = __lt__ = __le__ = _operator

        def __eq__(self, other: object) -> "Tensor": ...  # type: ignore[override]
        def __ne__(self, other: object) -> "Tensor": ...  # type: ignore[override]

        __getitem__ = _operator


class Value(Tensor):
    """A tensor of a program. Were its class Tensor itself, `isinstance` would ask no one."""


def _is_symbol(array: Array) -> bool:
    return hasattr(array, "declared_shape")


run = Dispatcher(Tensor, (autocast, promote), Cast, facts_of)


def method(function: Function) -> Function:
    """Make a function a method of Tensor as well."""
    setattr(Tensor, function.__name__, function)
    return function


def imported(data: Any, dtype: DTypeLike = None) -> Array:
    """Copy values from outside into an array that a tensor can hold, and tell the listeners."""
    array = np.array(_plain(data), order="C")
    if array.dtype == object or array.dtype.kind in "US":
        raise ValueError(f"Failed to convert input data to a regular ndarray: {data!r:.80}")
    if array.dtype == np.uint16 and (dtype is None or numpy_dtype(dtype) == BFLOAT16):
        array = array.view(BFLOAT16)
    elif array.dtype == np.uint16:
        array = array.astype(np.int64)
    elif dtype is None and not _has_own_dtype(data):
        widened = "int64" if array.dtype == np.int32 else None
        dtype = runtime().default_dtype if array.dtype.kind == "f" else widened
    array = canonical(convert(array, numpy_dtype(array.dtype if dtype is None else dtype)))
    machine = current_machine()
    ODOMETER.advance()
    machine.emit(InputEvent(machine.key, array))
    return array


def _has_own_dtype(data: object) -> bool:
    """A list has one only if it holds a tensor: to Paddle, its arrays are mere numbers."""
    if isinstance(data, list | tuple):
        return any(issubclass(kind, Tensor) for kind in set(map(type, data)))
    return isinstance(data, Tensor | np.ndarray | np.generic)


def imported_again(x: Tensor) -> Tensor:
    """Another tensor of the values that were imported for `x`, with no copy made."""
    machine = current_machine()
    machine.emit(InputEvent(machine.key, x._array))
    return Tensor._of(x._array, x._place)


def unpickled(kind: type[Tensor], values: Array, on_host: bool) -> Tensor:
    """Pickles name this function, so it must stay here."""
    machine = current_machine()
    array = values.view(BFLOAT16) if values.dtype == np.uint16 else values
    return kind._of(array, machine.cpu if on_host else machine.device)


def _plain(data: Any) -> Any:
    if isinstance(data, Tensor):
        return data._array
    if isinstance(data, list | tuple) and data and not isinstance(data[0], int | float):
        return [_plain(item) for item in data]
    return data


def moved(x: Tensor, where: Any) -> Tensor:
    """The same values on another device. Gradients flow back unchanged."""
    copy = Tensor._of(x._array, x._place)
    copy._put(where)
    if copy.place == x.place:
        return x
    if not x._stop_gradient:
        copy._edge, copy._stop_gradient = edge_to(x), False
    return copy
