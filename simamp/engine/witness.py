"""What a recording must hear of, beyond one Machine's events."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

import numpy as np

from simamp.arithmetic.formats import Array, DType
from simamp.device import Device, device_or_default
from simamp.device.products import unit_product
from simamp.engine.events import Event, OpEvent
from simamp.engine.odometer import ODOMETER
from simamp.engine.strands import here, unrecorded_here

if TYPE_CHECKING:
    from simamp.engine.machine import Machine

#: Names a file. A process that inherits it and computes something says so there.
TELLTALE = "SIMAMP_TELLTALE"
Spec = str | os.PathLike[str] | None


class Witness:
    """This one stands in while nothing is being recorded, except perhaps by a parent process."""

    def device_for(self, spec: Spec) -> Device:
        """The device that the program names to `simulate`, `mma` or `run_ranks`."""
        return device_or_default(spec)

    def simulating(self, machine: "Machine") -> None:
        """The program has opened a `simulate` block."""

    def multiplied(self, device: Device, dtype: DType, result: Array) -> None:
        """The program has called `mma`."""
        tell_parent("mma")

    def using(self, machine: "Machine", thing: str) -> None:
        """This thread is about to change something that all of the Machine's threads share."""

    def looking_away(self) -> AbstractContextManager[object]:
        """Surrounds an `unrecorded` block."""
        return nullcontext()


_witnesses = [Witness()]


def witness() -> Witness:
    return _witnesses[-1]


@contextmanager
def witnessing(new: Witness) -> Iterator[None]:
    _witnesses.append(new)
    try:
        yield
    finally:
        _witnesses.remove(new)


def is_watched_by_parent() -> bool:
    return len(_witnesses) == 1 and TELLTALE in os.environ


def tell_parent(work: str) -> None:
    if (path := os.environ.get(TELLTALE)) and not here.strand.is_unrecorded:
        # The first to tell is enough, and the recording may have ended.
        with suppress(OSError), open(path, "x") as file:
            file.write(f"ran {work}")


def tell_parent_of_ops(event: Event) -> None:
    if isinstance(event, OpEvent):
        tell_parent(event.op.label)


@contextmanager
def unrecorded() -> Iterator[None]:
    """Run the block, or the decorated function, and leave it out of recordings.

    That holds for this thread, and for the threads and processes that it starts meanwhile.
    """
    with witness().looking_away(), unrecorded_here():
        yield


def mma(a: Array, b: Array, c: Array | None = None, *, device: Spec = None) -> Array:
    """``a @ b + c`` on the device's matrix unit, broadcast over leading axes like `np.matmul`.

    `a` and `b` are both float16, bfloat16 or float32, which selects TF32. The dtype of `c`,
    float32 or float16, is the accumulator's and the result's; without `c` it is float32.
    A device with no modelled unit computes as its Paddle matmul does.
    """
    found, a = witness().device_for(device), np.asarray(a)
    result = unit_product(found, a, b, c)
    ODOMETER.advance()
    witness().multiplied(found, a.dtype, result)
    return result
