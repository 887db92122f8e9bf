"""Which dtype an op's inputs are cast to, and why: AMP first, then type promotion."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simamp.arithmetic.formats import BOOL, BY_NAME, FLOAT32, FLOAT64, FLOATS, HALVES, DType
from simamp.device import Device
from simamp.engine.dispatch import Decision
from simamp.engine.machine import Machine
from simamp.engine.op import Op, Promotion, Shaped
from simamp.framework.runtime import AmpLevel, Runtime, Tracer

Inputs = Sequence[Shaped | None]

_CASTABLE = HALVES | {FLOAT32}


def autocast(
    machine: Machine, op: Op, inputs: Inputs, place: Device, in_place: bool
) -> Decision | None:
    tracer = machine.state(Runtime).tracer
    if tracer._amp_level is AmpLevel.O0 or in_place or op.amp_inputs == 0:
        return None
    dtypes = [x.dtype if x is not None and x.dtype in _CASTABLE else None for x in inputs]
    if all(dtype is None for dtype in dtypes):
        return None
    target, reason = amp_dtype(tracer, machine.device, op, dtypes)
    if machine.device.overrides and machine.device.amp_overrides.keeps_in_float32(
        machine.key.layer
    ):
        target, reason = FLOAT32, "in amp.float32_layers"
    if target != FLOAT32 and place.host is None and machine.mode.amp_needs_a_card:
        target, reason = FLOAT32, "the inputs are on the CPU"
    if target != FLOAT32 and op.amp_inputs is not None:
        dtypes[op.amp_inputs :] = [None] * (len(dtypes) - op.amp_inputs)
    return Decision(tuple([None if d is None or d == target else target for d in dtypes]), reason)


def amp_dtype(
    tracer: Tracer, device: Device, op: Op, dtypes: Sequence[DType | None]
) -> tuple[DType, str]:
    low, name, level = BY_NAME[tracer._amp_dtype], op.label, tracer._amp_level
    if name in device.amp_overrides.custom_black_list:
        return FLOAT32, "black list"
    promotes = level is not AmpLevel.O2 or tracer._use_promote
    if promotes and name in tracer.white:
        reason = "white list"
    elif name in tracer.black:
        return FLOAT32, "black list"
    elif level is AmpLevel.OD:
        return FLOAT32, "not in the white list at OD"
    elif not promotes:
        reason = "O2 without promotion"
    else:
        for position, dtype in enumerate(dtypes[: op.amp_inputs], 1):
            if dtype is not None and dtype == FLOAT32:
                return FLOAT32, f"promoted by float32 input {position}"
        reason = "no float32 input"
    if is_unsupported(device, op, low):
        return FLOAT32, f"no {low.name} kernel"
    return low, reason


def is_unsupported(device: Device, op: Op, dtype: DType) -> bool:
    """Only some builds list the ops that lack a half-precision kernel."""
    kernel = op.kernel_name
    return (
        bool(device.paddle.backend.lists_unsupported_ops)
        and kernel is not None
        and kernel in device.known_ops
        and not device.build_has_kernel(kernel, dtype)
    )


def promote(
    machine: Machine, op: Op, inputs: Any, place: Device, in_place: bool
) -> Decision | None:
    rules = op.promotion
    if not rules:
        return None
    a, b, *rest = inputs
    if a.dtype == b.dtype:
        if Promotion.INTEGERS not in rules or a.dtype in FLOATS:
            return None
        target = FLOAT32
    elif Promotion.SCALARS in rules and not in_place and not (a.shape and b.shape):
        target = _with_scalar(a, b)
        if Promotion.INTEGERS in rules and target not in FLOATS:
            target = FLOAT32
    elif a.dtype not in FLOATS or b.dtype not in FLOATS:
        raise TypeError(
            f"(InvalidType) Type promotion only support calculations between floating-point "
            f"numbers, but {op.label} got {a.dtype} and {b.dtype}. Cast one of them."
        )
    elif Promotion.IN_KERNEL in rules and _adds_without_cast(machine.device, a.dtype, b.dtype):
        return None
    else:
        target = _wider(a.dtype, b.dtype)
    casts = (None if x.dtype == target else target for x in (a, b))
    return Decision((*casts, *[None] * len(rest)), f"type promotion of {a.dtype} and {b.dtype}")


def _adds_without_cast(device: Device, a: DType, b: DType) -> bool:
    return bool(device.paddle.backend.mixed_add) and a == FLOAT32 and b in HALVES


def _with_scalar(a: Shaped, b: Shaped) -> DType:
    same_kind = (a.dtype in FLOATS) == (b.dtype in FLOATS) and BOOL not in (a.dtype, b.dtype)
    if same_kind and (a.shape or b.shape):
        return a.dtype if a.shape else b.dtype
    return _wider(a.dtype, b.dtype)


def _wider(a: DType, b: DType) -> DType:
    if a in FLOATS and b in FLOATS:
        return FLOAT64 if FLOAT64 in (a, b) else FLOAT32
    return a if a in FLOATS else b if b in FLOATS else np.promote_types(a, b)
