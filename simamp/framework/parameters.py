"""Parameters, and the making of all tensors that outlive a step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import numpy as np

from simamp.engine.machine import current_machine
from simamp.engine.mismatch import paddle_rejects
from simamp.framework.arguments import integers
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.places import device_at
from simamp.framework.runtime import grad_mode, unique_name
from simamp.framework.tensor import Tensor

T = TypeVar("T", bound=Tensor)


class Parameter(Tensor):
    """Paddle's `EagerParamBase`. It is made from a shape and a dtype, or from a tensor."""

    persistable = True
    regularizer: Any = None
    need_clip = True
    is_distributed = False
    do_model_average: bool | None = None
    optimize_attr: dict[str, Any]
    _init_func: "Callable[[Parameter, None], object] | None" = None
    _init_op_creator = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        by_shape = "shape" in kwargs or (args and isinstance(args[0], list))
        (self._from_shape if by_shape else self._from_data)(*args, **kwargs)

    def _from_shape(self, shape: list[int], dtype: DTypeLike, **settings: Any) -> None:
        self._rebind(np.zeros(shape, numpy_dtype(dtype)))
        self._place, self._placeholder = device_at(None), self._array
        self._configure(**settings)

    def _from_data(self, data: Any = None, requires_grad: bool = True, **settings: Any) -> None:
        source = data if isinstance(data, Tensor) else Tensor(() if data is None else data)
        self._share(source)
        self._place = source._place
        settings["trainable"] = requires_grad
        self._configure(**settings)

    def _configure(self, name: str | None = None, trainable: bool = True, **settings: Any) -> None:
        self._name = name or self._name or unique_name("_eager_param_base")
        self._stop_gradient = not trainable
        self.optimize_attr = settings.get("optimize_attr", {"learning_rate": 1.0})
        for setting in ("regularizer", "do_model_average", "need_clip", "is_distributed"):
            setattr(self, setting, settings.get(setting, getattr(Parameter, setting)))

    @classmethod
    def from_tensor(cls, tensor: Tensor, **kwargs: Any) -> Self:
        parameter = cls(tensor.shape, tensor.dtype, **kwargs)
        parameter._share(tensor)
        parameter._place = tensor._place
        return parameter

    def set_init_func(self, obj: "Callable[[Parameter, None], object]") -> None:
        self._init_func, self._placeholder = obj, self._array

    def initialize(self) -> None:
        assert self._init_func is not None, "Required self._init_func is not None."
        with current_machine().scope(phase="init", layer=self._name):
            self._init_func(self, None)
        self._init_func = None

    @property
    def trainable(self) -> bool:
        return not self._stop_gradient

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        if not isinstance(trainable, bool):
            paddle_rejects(ValueError(f"The type of trainable MUST be bool, not {type(trainable)}"))
        self._stop_gradient = not trainable

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


@contextmanager
def initializing(name: str) -> Iterator[None]:
    """The ops inside set up the tensor called `name`, and belong to no step of training."""
    with grad_mode(False), current_machine().scope(phase="init", layer=name):
        yield


def persistent(
    kind: type[T], name: str, shape: Sequence[int], dtype: DTypeLike, fill: Callable[[T], object]
) -> T:
    """A named tensor that `fill` initializes: now or, in static mode, in the startup program."""
    machine = current_machine()
    blank = np.broadcast_to(np.zeros((), numpy_dtype(dtype)), integers(shape))
    tensor = kind._of(blank, machine.place)
    tensor.name, tensor.persistable = name, True

    def initialize() -> None:
        # In a program, Paddle's own initializers return the values, and write nothing.
        values = fill(tensor)
        if machine.mode.is_static and isinstance(values, Tensor) and values is not tensor:
            tensor._write(values._array)

    with grad_mode(False):
        machine.mode.declare(tensor, initialize)
    return tensor
