"""Finding by experiment which descriptor fields make two results differ."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from simamp.arithmetic.formats import FLOAT32, HALVES, Array
from simamp.compare.alignment import Call, is_product
from simamp.compare.measures import same_values
from simamp.compare.report import Cause
from simamp.device import Arithmetic, Device
from simamp.device.overrides import facts, with_overrides
from simamp.engine.events import OpEvent
from simamp.engine.execute import find_kernel, run_kernel
from simamp.engine.op import Op, forward_op
from simamp.errors import InputError, UnsupportedError
from simamp.framework.cast_policy import is_unsupported
from simamp.ops.attention import Attention

_WORDING = {
    "hardware.convolutions.order": "{device} adds a convolution's products in the {value} order",
    "hardware.functions.bfloat16_casts": "{device} casts to bfloat16 by {value}",
    "hardware.functions.float16_casts": "{device} casts to float16 by {value}",
    "hardware.functions.flush_subnormals": "{device} {flushes} subnormal values",
    "hardware.functions.library": "{device} has {value} functions, such as exp and tanh",
    "hardware.matrix_unit.flush_subnormals": "{device} {flushes} subnormal inputs",
    "hardware.matrix_unit.fraction_bits": (
        "{device}'s matrix unit keeps {value} fraction bits of each term"
    ),
    "hardware.matrix_unit.model": "{device} multiplies matrices by the {value} model",
    "hardware.matrix_unit.partial_sums": "{device} stores partial sums in {value}",
    "hardware.matrix_unit.split_k": "{device} splits the inner dimension into {value} parts",
    "hardware.matrix_unit.step": "{device}'s matrix unit adds products in steps of {value}",
    "hardware.processors.count": "{device} shares {op} out among {value} multiprocessors",
    "hardware.processors.threads": "{device}'s multiprocessors hold {value} threads each",
    "hardware.products": "{device}'s library has another plan for {op} at this shape",
    "hardware.products.scalar_units": "off the matrix unit, {device}'s products are {value}",
    "hardware.sums.accumulator": "{device} accumulates sums in {value}",
    "hardware.sums.add_n": "{device} accumulates add_n in {value}",
    "hardware.sums.order": "{device} adds the terms of a sum in the {value} order",
    "paddle.conv": "{device} computes {op} in {value}",
    "paddle.kernels": "{device} has other kernels for {op}",
    "paddle.kernels.computes_in": "{device} has kernels that work in another dtype: {value}",
    "paddle.kernels.family": "{device} runs the {value} kernel of {op}",
    "paddle.matmul": "{device} computes {op} in {value}",
    "paddle.random.stream": "{device} draws the {value} stream of random numbers",
    "paddle.variants.after_overflow": "after an overflow, {device}'s unscaling will {value}",
    "paddle.variants.batched_float16_accumulator": (
        "{device} accumulates batched float16 products in {value}"
    ),
    "paddle.variants.master_weights": "{device} honours master weights only in {value}",
    "paddle.variants.overflow_test": "{device} tests for overflow {value}",
    "paddle.variants.running_variance": "{device} tracks the {value} variance",
    "paddle.variants.scalars": "{device} holds Python numbers in {value}",
    "paddle.variants.softmax_limit": "{device} clamps the input of softmax to {value}",
}
_PLAIN_WORDS = {
    "after-unscale": "after it unscales",
    "fused": "chains of fused multiply-adds",
    "before-unscale": "before it unscales",
    "tensor-dtype": "the tensor's dtype",
    "truncate": "truncating",
    "nearest": "rounding to nearest",
}


def explain(calls: tuple[Call, Call], devices: tuple[Device, Device]) -> list[Cause]:
    """Causes are told from the second run's side, except where only the first lacks something."""
    first, second = (main_event(call) for call in calls)
    if first.op.label != second.op.label and any(_is_attention(x.op) for x in (first, second)):
        return [_attention_cause((first, second), devices)]
    if first.dtype != second.dtype:
        return _dtype_causes((first, second), devices)
    causes = _arithmetic_causes(first, second, devices)
    if len(calls[0].events) != len(calls[1].events) or first.op.label != second.op.label:
        causes.append(_composition_cause(calls, devices))
    elif _draws_another_stream(first.op, second.op):
        key = "paddle.random.stream"
        causes.append(_cause(devices[1], key, _worded(devices[1], key, second)))
    elif not causes and first.op != second.op:
        causes.append(Cause(f"the program gave {first.op.label} other arguments on each device"))
    return causes or [
        Cause(
            "no descriptor field explains it: the op's inputs already differ, "
            "by the program's own doing"
        )
    ]


def kernel_cause(refused: OpEvent) -> Cause:
    device = refused.device
    kernel = refused.op.kernel_name_on(device) or refused.op.label
    has = ", ".join(sorted(device.kernel_dtypes(kernel))) or "no float dtype"
    text = f"{device.label} has no {refused.dtype.name} kernel `{kernel}`"
    text += ", nor has the CPU that it falls back to" if device.host else ""
    field = "ops" if kernel in device.paddle.kernels.ops else "table"
    evidence, source = device.kernel_evidence(kernel)
    return Cause(f"{text}. It has {has}", f"paddle.kernels.{field}", device.label, evidence, source)


def main_event(call: Call) -> OpEvent:
    return next((event for event in call.events if is_product(event.op)), call.event)


def _draws_another_stream(first: Op, second: Op) -> bool:
    """A random op carries its stream, so running it again on the other device shows nothing."""
    ours, theirs = (type(getattr(op, "stream", None)) for op in (first, second))
    return ours is not theirs


def _is_attention(op: Op) -> bool:
    return isinstance(forward_op(op), Attention)


def _attention_cause(events: tuple[OpEvent, OpEvent], devices: tuple[Device, Device]) -> Cause:
    """Why the two took different backends."""
    ways = [f"as {x.op.label}" if _is_attention(x.op) else "unfused" for x in events]
    text = f"{devices[1].label} runs attention {ways[1]}, and {devices[0].label} {ways[0]}"
    ours, theirs = (device.paddle for device in devices)
    differs = {
        "paddle.composition.version": ours.composition.version != theirs.composition.version,
        "paddle.backend.attention": ours.backend.attention != theirs.backend.attention,
        "paddle.place.capability": ours.place.capability != theirs.place.capability,
        "paddle.kernels.table": ours.kernels.table != theirs.kernels.table,
    }
    key = next((key for key, is_apart in differs.items() if is_apart), None)
    return Cause(text) if key is None else _cause(devices[1], key, text)


def _composition_cause(calls: tuple[Call, Call], devices: tuple[Device, Device]) -> Cause:
    """Why one call of the API became different ops."""
    ops = [call.label for call in calls]
    ours, theirs = (device.paddle for device in devices)
    one_is_fused = len(calls[0].events) != len(calls[1].events)
    if one_is_fused and ours.backend.fused_linear != theirs.backend.fused_linear:
        unfused = devices[bool(ours.backend.fused_linear)]
        text = (
            f"{unfused.label} runs Linear as a matmul and an add, "
            "so the bias is added apart, in its own dtype"
        )
        return _cause(unfused, "paddle.backend.fused_linear", text)
    text = f"{devices[1].label} runs {ops[1]} where {devices[0].label} runs {ops[0]}"
    if not one_is_fused and ours.backend.scalar_division != theirs.backend.scalar_division:
        return _cause(devices[1], "paddle.backend.scalar_division", text)
    if ours.composition.version != theirs.composition.version:
        return _cause(devices[1], "paddle.composition.version", text)
    return Cause(text)


def _dtype_causes(events: tuple[OpEvent, OpEvent], devices: tuple[Device, Device]) -> list[Cause]:
    """Ask the cast rules again, with the other device's fields in place."""
    low = next((event.dtype for event in events if event.dtype in HALVES), None)
    side = int(events[1].dtype not in HALVES)
    device, other, op = devices[side], devices[1 - side], events[side].op
    if low is not None and low.name not in device.paddle.amp.dtypes:
        scope = "AMP" if not device.paddle.amp.dtypes else f"{low.name} AMP"
        return [
            _cause(
                device,
                "paddle.amp.dtypes",
                f"{scope} is off on {device.label}, so it ran in {events[side].dtype}",
            )
        ]
    if low is not None and not device.amp_overrides.enable:
        text = f"AMP is off on {device.label}, so it ran in {events[side].dtype}"
        return [Cause(text, "amp.enable", device.label, "assumed", "--set")]
    if low is not None and is_unsupported(device, op, low):
        fields = _needed(device, other, lambda trial: not is_unsupported(trial, op, low))
        text = f"{device.label} has no {low.name} kernel for {op.label}, so it ran in {FLOAT32}"
        return [_cause(device, (*fields, "paddle.kernels.table")[0], text)]
    why = events[side].reason or "that is the dtype of its inputs"
    return [Cause(f"{device.label} ran {op.label} in {events[side].dtype}: {why}")]


def _arithmetic_causes(
    first: OpEvent, second: OpEvent, devices: tuple[Device, Device]
) -> list[Cause]:
    # An event's device has Paddle's switches applied, unless the op fell back to the host.
    ours, theirs = (
        device if event.fell_back else replace(event.device, has_namesake=device.has_namesake)
        for device, event in zip(devices, (first, second), strict=True)
    )

    def agrees_with(model: Device) -> Callable[[Device], bool]:
        wanted = _rerun(first.op, first, model)

        def agrees(trial: Device) -> bool:
            found = _rerun(first.op, first, trial)
            return found is not None and wanted is not None and all(map(same_values, found, wanted))

        return agrees

    if agrees_with(ours)(theirs):
        return []
    # Either device can be changed into the other. The shorter list is the plainer answer.
    answers = _needed(theirs, ours, agrees_with(ours)), _needed(ours, theirs, agrees_with(theirs))
    causes = []
    for key in min(filter(None, answers), key=len, default=[]):
        # A quirk is told of the device that has it.
        device = ours if facts(theirs)[key] is False else theirs
        causes.append(
            _cause(device, key, _worded(device, key, second if device is theirs else first))
        )
    return causes


def _rerun(op: Op, event: OpEvent, device: Device) -> list[Array] | None:
    try:
        on = Arithmetic(find_kernel(device, op, event.dtype), event.dtype, op.kernel_name)
        return [
            x for x in run_kernel(on, op, event.inputs, op.specs(event.inputs)) if x is not None
        ]
    except (RuntimeError, ValueError, UnsupportedError):
        return None


def _needed(device: Device, model: Device, agrees: Callable[[Device], bool]) -> list[str]:
    """The fewest fields that `device` must take from `model` to agree with it."""
    own = facts(device)
    changes = {
        key: value
        for key, value in facts(model).items()
        if value != own[key] and not key.startswith("paddle.place.")  # It is only reported.
    }

    def enough(keys: list[str]) -> bool:
        try:
            return agrees(
                with_overrides(device, {key: changes[key] for key in keys}, replace_tables=True)
            )
        except InputError:
            return False

    # A plain yes or no says more than a whole model does, so those are tried first.
    for key in sorted(
        changes, key=lambda key: (not isinstance(changes[key], bool), not key.startswith("paddle."))
    ):
        if enough([key]):
            return [key]
    needed = list(changes)
    if not enough(needed):
        return []
    for key in changes:
        if enough(fewer := [other for other in needed if other != key]):
            needed = fewer
    return sorted(needed, key=lambda key: not key.startswith("paddle."))


def _worded(device: Device, key: str, event: OpEvent) -> str:
    value: Any = facts(device)[key]
    if key.endswith(".step"):
        value = value.get("tf32" if event.dtype == FLOAT32 else event.dtype.name, "any length")
    template = _WORDING.get(key) or _WORDING.get(
        key.rpartition(".")[0], "{device} has {key} = {value}"
    )
    shown = (
        ", ".join(value) or "no optimizer"
        if isinstance(value, list | tuple)
        else _PLAIN_WORDS.get(str(value), value)
    )
    flushes = "flushes" if value else "keeps"
    return template.format(
        device=device.label, op=event.op.label, key=key, value=shown, flushes=flushes
    )


def _cause(device: Device, key: str, text: str) -> Cause:
    part = dict(device.parts())[key.rpartition(".")[0]]
    return Cause(text, key, device.label, part.evidence, part.source)
