"""Making parameters and other tensors that outlive a step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from simamp.engine.machine import current_machine
from simamp.framework.arguments import integers
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.tensor import Tensor

T = TypeVar("T", bound=Tensor)


@contextmanager
def _untaped() -> Iterator[None]:
    machine = current_machine()
    before, machine.grad_enabled = machine.grad_enabled, False
    try:
        yield
    finally:
        machine.grad_enabled = before


@contextmanager
def initializing(name: str) -> Iterator[None]:
    """The ops inside set up the tensor called `name`, and belong to no step of training."""
    with _untaped(), current_machine().scope(phase="init", layer=name):
        yield


def persistent(
    kind: type[T], name: str, shape: Sequence[int], dtype: DTypeLike, fill: Callable[[T], object]
) -> T:
    """A named tensor that `fill` initializes: now or, in static mode, in the startup program."""
    machine = current_machine()
    blank = np.broadcast_to(np.zeros((), numpy_dtype(dtype)), integers(shape))
    tensor = kind._of(blank, machine.place)
    tensor.name, tensor.persistable = name, True
    with _untaped():
        machine.mode.declare(tensor, lambda: fill(tensor))
    return tensor
