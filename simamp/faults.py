"""Putting an infinity, a NaN or a flipped bit into a run, to test how a program copes."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal

import numpy as np

from simamp.arithmetic.formats import FLOATS, Array, bits, canonical
from simamp.engine.events import Event, Key, OpEvent
from simamp.engine.machine import Machine, current_machine
from simamp.engine.tape import Flow, Pass, edge_to
from simamp.errors import InputError

Kind = Literal["inf", "-inf", "nan", "bit"]


@dataclass(eq=False)
class Fault:
    """Fires once. As a context manager, it must have fired by the end of the block."""

    kind: Kind
    target: str
    op: str | None
    layer: str
    step: int | None
    rank: int | None
    index: int
    bit: int
    fired: bool = False

    def __call__(self, event: Event) -> None:
        if (
            isinstance(event, OpEvent)
            and event.op.label == self.op
            and fnmatchcase(event.key.layer, self.layer)
        ):
            slot = next(index for index, output in enumerate(event.outputs) if output is not None)
            outputs: list[Any] = list(event.outputs)
            outputs[slot] = self._struck(event.key, outputs[slot])
            event.outputs = tuple(outputs)

    def _on_gradient(self, walk: Pass, gradient: Flow | None) -> Flow | None:
        if gradient is None:
            return None
        return gradient._replace(array=self._struck(walk.machine.key, gradient.array))

    def _struck(self, key: Key, array: Array) -> Array:
        if self.fired or self.step not in (None, key.step) or self.rank not in (None, key.rank):
            return array
        if (
            array.dtype not in FLOATS
            or not -array.size <= self.index < array.size
            or not 0 <= self.bit < 8 * array.itemsize
        ):
            raise InputError(
                f"the fault in {self.target} cannot be put at element {self.index}, bit {self.bit} "
                f"of a {array.dtype} tensor of shape {list(array.shape)}. "
                "Aim it inside a float tensor."
            )
        self.fired = True
        struck = np.array(array, order="C")
        if self.kind == "bit":
            bits(struck).reshape(-1)[self.index] ^= 1 << self.bit
        else:
            struck.reshape(-1)[self.index] = float(self.kind)
        return canonical(struck)

    def _require_fired(self) -> None:
        if not self.fired and self.rank in (None, current_machine().key.rank):
            when = "" if self.step is None else f" at step {self.step}"
            self.fired = True  # It is reported once.
            raise InputError(
                f"the fault in {self.target}{when} never fired. Check the op's name, the layer and "
                "the step against a golden file of this run."
            )

    def __enter__(self) -> "Fault":
        return self

    def __exit__(self, error: object, *details: object) -> None:
        if error is None:
            self._require_fired()


def inject(
    kind: Kind,
    *,
    op: str | None = None,
    layer: str = "*",
    gradient_of: Any = None,
    step: int | None = None,
    rank: int | None = None,
    index: int = 0,
    bit: int = 0,
) -> Fault:
    """Spoil one element of the first matching result of `op`, or of a parameter's gradient.

    `layer` is a pattern for the layer path. `index` counts elements in C order, and `bit` counts
    from the lowest. Without `step` or `rank`, any will do. A fault that never fires is an error.
    """
    machine: Machine = current_machine()
    if kind not in ("inf", "-inf", "nan", "bit"):
        raise InputError(f"inject: {kind!r} is no fault. Use 'inf', '-inf', 'nan' or 'bit'.")
    if (op is None) == (gradient_of is None):
        raise InputError("inject: give either `op` or `gradient_of`.")
    if rank is not None and not 0 <= rank < machine.ranks:
        raise InputError(
            f"inject: there is no rank {rank} among {machine.ranks}. Run with --ranks."
        )
    target = f"{op} of layer {layer}" if op else f"the gradient of {gradient_of.name}"
    fault = Fault(kind, target, op, layer, step, rank, index, bit)
    if op:
        # First, so that recordings and checkers see what the program goes on with.
        machine.listeners.insert(0, fault)
    else:
        node, slot = edge_to(gradient_of)
        hook = ((slot, fault._on_gradient),)
        # The hook that adds to a `main_grad` leaves nothing for later ones.
        node.hooks = hook + node.hooks if hasattr(gradient_of, "main_grad") else node.hooks + hook
    machine.final_checks.append(fault._require_fired)
    return fault
