"""The last stages of every op: kernel lookup with CPU fallback, the kernel, and its event."""

from typing import TYPE_CHECKING

import numpy as np

from simamp.arithmetic.formats import (
    BY_NAME,
    FLOAT32,
    FLOATS,
    HALVES,
    Array,
    DType,
    canonical,
    quietly,
)
from simamp.arithmetic.rounding import convert, flush_subnormals, round_to
from simamp.device import Arithmetic, Device
from simamp.device.evidence import Ground
from simamp.device.integer_kernels import integer_dtypes
from simamp.engine.events import OpEvent
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.odometer import ODOMETER
from simamp.engine.op import Arrays, Op, Spec

if TYPE_CHECKING:
    from simamp.engine.machine import Machine


def execute(machine: "Machine", place: Device, op: Op, inputs: Arrays, reason: str = "") -> Arrays:
    """Do with the op what the Machine's mode does: run it, record it, or both."""
    return machine.mode.execute(machine, place, op, inputs, reason)


def compute(
    machine: "Machine",
    place: Device,
    op: Op,
    inputs: Arrays,
    reason: str = "",
    has_kernel: bool = False,
) -> Arrays:
    """Run the op, whatever the mode. `has_kernel` vouches for one that no table lists."""
    specs = op.specs(inputs)
    dtype = op.kernel_dtype(*inputs)
    place = machine.own(place)
    if dtype not in FLOATS and not has_kernel:
        _check_integer_kernel(place, op, dtype, specs[0])
    found = place if has_kernel else device_with_kernel(place, op, dtype)
    if found is None and not machine.overlooks_missing_kernels:
        refused = OpEvent(machine.key, op, (), (), dtype, place, reason, lacks_kernel=True)
        raise _about(refused, _not_found(place, op, dtype))
    device, computes_in = (place, FLOAT32) if found is None else (found, dtype)
    grounds: set[Ground] | None = set() if machine.listeners else None
    on = Arithmetic(device, computes_in, op.kernel_name, grounds)
    outputs = run_kernel(on, op, inputs, specs)
    ODOMETER.advance()
    if grounds is None:
        return outputs
    fell_back = device is not place
    event = OpEvent(
        machine.key, op, inputs, outputs, dtype, device, reason, fell_back, grounds, found is None
    )
    machine.emit(event)
    return event.outputs


@quietly
def run_kernel(on: Arithmetic, op: Op, inputs: Arrays, specs: tuple[Spec | None, ...]) -> Arrays:
    distorts = on.device.distorts_values and not op.moves_data
    if distorts:
        on.rests_on(on.device.hardware.functions.evidence, "what it does with subnormals")
    results = op.run(on, _distorted(on.device, op, inputs) if distorts else inputs)
    if not isinstance(results, tuple):
        results = (results,)
    outputs: list[Array | None] = []
    for result, spec in zip(results, specs, strict=True):
        if spec is None:
            outputs.append(None)
            continue
        # Contiguous like Paddle's results, so that a later reshape is a view just when it is there.
        result = np.asarray(result, order=None if op.is_view else "C")
        if result.dtype != spec.dtype:
            result = convert(result, spec.dtype)
        elif not op.moves_data:
            result = canonical(result)
        outputs.append(result)
    return _distorted(on.device, op, tuple(outputs)) if distorts else tuple(outputs)


def _distorted(device: Device, op: Op, arrays: Arrays) -> Arrays:
    """The values as a kernel sees them if it works in the wrong dtype, or flushes subnormals."""
    narrowed = device.paddle.kernels.computes_in.get(op.kernel_name or "")

    def distort(x: Array) -> Array:
        wide = convert(x, FLOAT32)
        if narrowed is not None:
            wide = round_to(wide, BY_NAME[narrowed])
        if device.hardware.functions.flush_subnormals:
            wide = flush_subnormals(wide, x.dtype)
        return convert(wide, x.dtype)

    return tuple(
        distort(x) if x is not None and x.dtype in HALVES | {FLOAT32} else x for x in arrays
    )


def _check_integer_kernel(place: Device, op: Op, dtype: DType, result: Spec | None) -> None:
    """The formulas take any dtype, but Paddle's kernels do not."""
    kernel = op.names.phi
    known = integer_dtypes(kernel, on_card=place.host is not None)
    if known is None or dtype.name in known:
        return
    error = RuntimeError(
        f"(NotFound) The kernel `{kernel}` is not registered for {dtype.name} on {place.name}. "
        f"It takes {', '.join(['floats', *known])}."
    )
    exact = known or op.moves_data or op.exact_on_integers
    if not exact and result is not None and result.dtype == dtype:
        raise error  # Its fractions would be cut off.
    paddle_rejects(error)


def find_kernel(place: Device, op: Op, dtype: DType) -> Device:
    """The device whose kernel runs the op: `place` itself, or else its host."""
    if (device := device_with_kernel(place, op, dtype)) is None:
        raise _not_found(place, op, dtype)
    return device


def device_with_kernel(place: Device, op: Op, dtype: DType) -> Device | None:
    name = op.kernel_name_on(place)
    if name is None or dtype not in FLOATS or place.has_kernel(name, dtype):
        return place
    if place.host is not None and place.host.has_kernel(
        op.kernel_name_on(place.host) or name, dtype
    ):
        return place.host
    return None


def _not_found(place: Device, op: Op, dtype: DType) -> RuntimeError:
    name = op.kernel_name_on(place) or op.label
    known = ", ".join(sorted(place.kernel_dtypes(name))) or "no float dtype"
    fallback = ", and the fallback to the CPU failed for the same reason" if place.host else ""
    return RuntimeError(
        f"(NotFound) The kernel `{name}` is not registered for {dtype.name} on "
        f"{place.name}{fallback}. On {place.name} it has {known}."
    )


def _about(refused: OpEvent, error: RuntimeError) -> RuntimeError:
    """An attribute and not a subclass, since programs see the name of the error's type."""
    vars(error)["_refused"] = refused
    return error


def refused_call(error: BaseException) -> OpEvent | None:
    """The call, without its arrays, whose missing kernel raised this error."""
    return vars(error).get("_refused")
