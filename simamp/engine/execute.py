"""The last stages of every op: kernel lookup with CPU fallback, the kernel, and its event."""

from collections.abc import Sequence

import numpy as np

from simamp.arithmetic.formats import FLOATS, Array, DType, canonical
from simamp.arithmetic.rounding import convert, widen
from simamp.device import Arithmetic, Device
from simamp.engine.events import OpEvent
from simamp.engine.machine import Machine
from simamp.engine.op import Gradient, Op, Spec

Arrays = tuple[Array | None, ...]


def execute(machine: Machine, place: Device, op: Op, inputs: Arrays, reason: str = "") -> Arrays:
    specs = op.infer(*inputs)
    dtype = op.kernel_dtype(*inputs)
    device = _find_kernel(place, op, dtype)
    outputs = run_kernel(Arithmetic(device, dtype), op, inputs, (specs,) if isinstance(specs, Spec) else specs)
    if not machine.listeners:
        return outputs
    event = OpEvent(machine.key, op, inputs, outputs, dtype, device, reason, device is not place)
    machine.emit(event)
    return event.outputs


def run_kernel(on: Arithmetic, op: Op, inputs: Arrays, specs: Sequence[Spec | None]) -> Arrays:
    computes = not (op.of if isinstance(op, Gradient) else op).moves_data
    if computes:
        inputs = tuple([None if x is None else widen(x) for x in inputs])
    with np.errstate(all="ignore"):
        results = op.forward(on, *inputs)
    outputs: list[Array | None] = []
    for result, spec in zip(results if isinstance(results, tuple) else (results,), specs, strict=True):
        if spec is None:
            outputs.append(None)
            continue
        # Contiguous like Paddle's results, so that a later reshape is a view just when it is there.
        result = np.asarray(result, order=None if op.is_view else "C")
        if result.dtype != spec.dtype:
            result = convert(result, spec.dtype)
        elif computes:
            result = canonical(result)
        outputs.append(result)
    return tuple(outputs)


def _find_kernel(place: Device, op: Op, dtype: DType) -> Device:
    if not op.is_listed or dtype not in FLOATS:
        return place
    name = op.kernel_name
    if place.has_kernel(name, dtype):
        return place
    if place.host is not None and place.host.has_kernel(name, dtype):
        return place.host
    known = ", ".join(sorted(place.kernel_dtypes(name))) or "no float dtype"
    fallback = ", and the fallback to the CPU failed for the same reason" if place.host else ""
    raise RuntimeError(
        f"(NotFound) The kernel `{name}` is not registered for {dtype.name} on "
        f"{place.name}{fallback}. On {place.name} it has {known}."
    )
