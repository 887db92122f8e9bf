"""Making parameters and other tensors that outlive a step."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from simamp.framework.arguments import integers
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.runtime import current_machine, unique_name
from simamp.framework.tensor import Parameter, Tensor
from simamp.paddle.autograd import no_grad
from simamp.paddle.base.param_attr import ParamAttr
from simamp.paddle.nn.initializer import Constant, XavierUniform

T = TypeVar("T", bound=Tensor)


def persistent(
    kind: type[T], name: str, shape: Sequence[int], dtype: DTypeLike, fill: Callable[[T], None]
) -> T:
    """A named tensor that `fill` initializes: now or, in static mode, in the startup program."""
    machine = current_machine()
    blank = np.broadcast_to(np.zeros((), numpy_dtype(dtype)), integers(shape))
    tensor = kind._of(blank, machine.place)
    tensor.name, tensor.persistable = name, True
    builder: Any = machine.recorder
    with no_grad():
        if builder is None:
            fill(tensor)
        else:
            builder.declare(tensor, fill)
    return tensor


def new_parameter(
    owner: str,
    shape: Sequence[int],
    dtype: DTypeLike,
    attr: Any,
    is_bias: bool,
    default_initializer: Any,
) -> Any:
    """A Parameter, or None if `attr` is False."""
    attr = ParamAttr._to_attr(attr)
    if attr is False:
        return None
    initializer = (
        attr.initializer or default_initializer or (Constant() if is_bias else XavierUniform())
    )
    name = attr.name or unique_name(f"{owner}.{'b' if is_bias else 'w'}")
    with current_machine().scope(phase="init", layer=name):
        parameter = persistent(Parameter, name, shape, dtype, initializer)
    parameter.trainable, parameter.need_clip = attr.trainable, attr.need_clip
    parameter.regularizer = attr.regularizer
    parameter.optimize_attr = {"learning_rate": attr.learning_rate}
    return parameter


def create_parameter(
    shape: Sequence[int],
    dtype: DTypeLike,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Any = None,
) -> Parameter:
    attr = ParamAttr(name=name) if attr is None else attr
    return new_parameter(
        unique_name("create_parameter"), shape, dtype, attr, is_bias, default_initializer
    )
