"""What a Machine tells its listeners. Arrays in events are never written to again."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from simamp.arithmetic.formats import Array, DType
from simamp.device import Device
from simamp.device.evidence import Ground
from simamp.engine.op import Arrays, Op


class Key(NamedTuple):
    """Where in a run something happened."""

    rank: int = 0
    #: How many optimizer steps, skipped ones included, came before.
    step: int = 0
    #: One of init, forward, backward, scaler and optimizer.
    phase: str = "forward"
    layer: str = ""

    def within(self, phase: str | None = None, layer: str | None = None) -> "Key":
        return Key(
            self.rank, self.step, phase or self.phase, self.layer if layer is None else layer
        )


@dataclass(slots=True)
class OpEvent:
    """A kernel ran. The program goes on with `outputs` as the listeners leave them."""

    key: Key
    op: Op
    inputs: Arrays
    outputs: Arrays
    #: The dtype that selected the kernel.
    dtype: DType
    #: Whose kernel it was: the Machine's device, or its host.
    device: Device
    #: Why the op runs in its dtype or, for an inserted cast, why it was inserted.
    reason: str = ""
    #: Whether the host ran it because the device has no such kernel.
    fell_back: bool = False
    #: The rules that its result rests on.
    grounds: Collection[Ground] = ()
    #: Paddle would have stopped here, but the Machine `overlooks_missing_kernels`.
    lacks_kernel: bool = False


@dataclass(frozen=True, slots=True)
class InputEvent:
    """The program brought values in from outside, as `to_tensor` and `set_value` do."""

    key: Key
    value: Array


@dataclass(frozen=True, slots=True)
class WarningEvent:
    """The framework warned, whether or not Python's filters then showed it."""

    key: Key
    message: str


@dataclass(frozen=True, slots=True)
class LossScaleEvent:
    """Gradients are about to be unscaled by another loss scale than the last."""

    key: Key
    scale: float


Event = OpEvent | InputEvent | WarningEvent | LossScaleEvent
Listener = Callable[[Event], None]
