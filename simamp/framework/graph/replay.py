"""Running programs, and the scopes that hold their variables."""

from collections.abc import Mapping

import numpy as np
from msgspec import structs

from simamp.arithmetic.formats import Array
from simamp.arithmetic.random import Stream
from simamp.device import Device
from simamp.engine.execute import compute
from simamp.engine.machine import Machine, current_machine
from simamp.engine.op import Arrays, Op
from simamp.framework.graph.program import Program, Store, Symbol, Value, symbol_of
from simamp.framework.places import device_at
from simamp.framework.runtime import announce_loss_scale
from simamp.framework.tensor import Tensor, imported
from simamp.ops.creation import filled
from simamp.ops.loss_scaling import CheckFiniteAndUnscale


class Scope:
    def __init__(self) -> None:
        self.variables: dict[str, Tensor] = {}

    def find_var(self, name: str) -> Tensor | None:
        return self.variables.get(name)

    def var(self, name: str) -> Tensor:
        return self.variables.setdefault(name, Tensor._of(np.zeros(0, np.float32), device_at(None)))


def replay(machine: Machine, place: Device, op: Op, inputs: Arrays, reason: str) -> Arrays:
    """Really run a recorded op. A random one draws afresh, unless it has a seed of its own."""
    if isinstance(stream := getattr(op, "stream", None), Stream) and stream.draw >= 0:
        op = structs.replace(op, stream=machine.draw())
    return compute(machine, place, op, inputs, reason)


class Run:
    """One pass through a program."""

    def __init__(self, program: Program, scope: Scope, device: Device) -> None:
        self._program, self._scope, self._device = program, scope, device
        self._values: dict[str, Array] = {
            symbol.name: filled((), supplier(), symbol.dtype)
            for symbol, supplier in program.supplied.items()
        }

    def feed(self, feed: Mapping[str, object]) -> None:
        for name, symbol in self._program.feeds.items():
            if name not in feed:
                continue
            array, shape = imported(feed[name]), symbol.declared_shape
            fits = len(shape) == array.ndim and all(
                n in (-1, m) for n, m in zip(shape, array.shape, strict=True)
            )
            if symbol.checks_feed and not (fits and array.dtype == symbol.dtype):
                raise ValueError(
                    f"The fed Variable {name!r} should be {symbol.dtype} of shape {list(shape)}, "
                    f"but received {array.dtype} of shape {list(array.shape)}."
                )
            self._values[name] = array

    def all_steps(self) -> None:
        machine = current_machine()
        for step in self._program.steps:
            if isinstance(step, Store):
                self._scope.variables[step.name] = Tensor._of(self._read(step.value), self._device)
                continue
            inputs = tuple(x if x is None else self._read(x) for x in step.inputs)
            with machine.scope(phase=step.key.phase, layer=step.key.layer):
                if isinstance(step.op, CheckFiniteAndUnscale) and inputs[0] is not None:
                    announce_loss_scale(float(inputs[0].item()))
                outputs = replay(machine, self._device, step.op, inputs, step.reason)
            for symbol, output in zip(step.outputs, outputs, strict=True):
                if symbol is not None and output is not None:
                    self._values[symbol.name] = output
        if not self._program.is_startup and any(
            call.key.phase == "optimizer" for call in self._program.ops
        ):
            machine.advance_step()

    def fetch(self, item: Tensor | str) -> Array:
        if isinstance(item, str):
            name = item
        elif symbol := symbol_of(item):
            name = symbol.name
        else:
            return item._array
        if name in self._values:
            return self._values[name]
        if name in self._scope.variables:
            return self._scope.variables[name]._array
        raise ValueError(
            f"(NotFound) {name!r} cannot be fetched: this program does not compute it."
        )

    def _read(self, x: Value) -> Array:
        if not isinstance(x, Symbol):
            return x
        if not x.persistent:
            if x.name not in self._values:
                raise ValueError(f"(NotFound) {x.name!r} has no value. Add it to `feed`.")
            return self._values[x.name]
        if x.name not in self._scope.variables:
            raise RuntimeError(
                f"(NotFound) The variable {x.name} is not initialized. "
                "Run the startup program first."
            )
        array = self._scope.variables[x.name]._array
        if array.dtype != x.dtype and not self._program.is_startup:
            raise ValueError(
                f"(InvalidArgument) The variable {x.name} holds {array.dtype}, but the program "
                f"needs {x.dtype}. Call the optimizer's amp_init after the startup program."
            )
        return array
