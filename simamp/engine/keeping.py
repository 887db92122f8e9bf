"""What a gradient finds of the tensors that it reads, by the time that it runs."""

from collections.abc import Callable, Container, Sequence
from enum import Flag, auto
from typing import Any, NamedTuple

from simamp.arithmetic.formats import Array
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.tensor import BaseTensor


class Reads(Flag):
    """Which floats of its forward call a gradient kernel reads. It may always read indices."""

    NOTHING = 0
    INPUTS = auto()
    OUTPUT = auto()
    #: Something that the op worked out from its inputs, and that no program can get at.
    SCRATCH = auto()


class GradientFacts(NamedTuple):
    """How the framework differentiates an op."""

    reads: Reads
    #: Its gradient has a gradient there, as nearly all have here.
    has_second: bool
    #: The inputs of which it takes only the shape, though it reads the others.
    spared_inputs: Container[int] = ()
    #: The outputs after the first that it reads.
    later_outputs: Sequence[int] = ()
    #: It keeps a strided input as it is, and not a contiguous copy.
    takes_strides: bool = True


#: From the array that the forward call had, to the one that its gradient gets.
Recall = Callable[[Array], Array]


class Packing(NamedTuple):
    """The functions of `saved_tensors_hooks`."""

    pack: Callable[[Any], Any]
    unpack: Callable[[Any], Any]


class Keeper:
    """A thread's way of keeping tensors for the backward pass."""

    packing: Packing | None = None

    def keep(self, tensor: BaseTensor) -> Recall:
        if (packing := self.packing) is None:
            return _Watch(tensor)
        self.packing = None  # The hook may run ops of its own.
        try:
            packed = packing.pack(tensor)
        finally:
            self.packing = packing
        return lambda array: packing.unpack(packed)._array.reshape(array.shape)


class _Watch:
    """Paddle keeps the memory and not the values, and notices only the writes that it counts."""

    __slots__ = ("_storage", "_version", "_view", "_whole")

    def __init__(self, tensor: BaseTensor) -> None:
        storage = self._storage = tensor._storage
        self._view, self._whole, self._version = tensor._view, storage.array, storage.version

    def __call__(self, array: Array) -> Array:
        whole, version = self._storage.array, self._storage.version
        if version != self._version:
            paddle_rejects(
                RuntimeError(
                    "(PermissionDenied) A tensor used in gradient computation has been modified by "
                    f"an inplace operation. Its version is {version} but the expected version is "
                    f"{self._version}."
                )
            )
        elif whole is not self._whole:
            return whole if self._view is None else self._view(whole)
        return array
