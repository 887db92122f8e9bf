"""Making parameters and other tensors that outlive a step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from simamp.engine.machine import current_machine
from simamp.framework.arguments import integers
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.runtime import grad_mode
from simamp.framework.tensor import Tensor

T = TypeVar("T", bound=Tensor)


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
    with grad_mode(False):
        machine.mode.declare(tensor, lambda: fill(tensor))
    return tensor
