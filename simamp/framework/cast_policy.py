"""Which dtype an op's inputs are cast to, and why: AMP first, then type promotion."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simamp.arithmetic.formats import BOOL, BY_NAME, FLOAT32, FLOAT64, FLOATS, HALVES, DType
from simamp.device import Device
from simamp.device.kernels import known_ops
from simamp.engine.dispatch import Decision
from simamp.engine.machine import Machine
from simamp.engine.op import Op, Shaped
from simamp.framework.runtime import AmpLevel, Runtime, Tracer

Inputs = Sequence[Shaped | None]

_CASTABLE = HALVES | {FLOAT32}
# Only their first input decides, and only it is cast down.
_NORMS = frozenset({"batch_norm", "layer_norm"})
_COMPARISONS = frozenset(
    {"equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"}
)
# In these, a 0-D operand counts as a Python number, and so takes the other's dtype.
_SCALAR_AWARE = _COMPARISONS | {
    f"elementwise_{name}" for name in ("add", "sub", "mul", "div", "mod", "floordiv", "pow")
}
_PROMOTING = _SCALAR_AWARE | {"elementwise_max", "elementwise_min", "where", "huber_loss"}
_PROMOTING |= {"logical_and", "logical_or", "logical_xor"}


def autocast(
    machine: Machine, op: Op, inputs: Any, place: Device, in_place: bool
) -> Decision | None:
    tracer = machine.state(Runtime).tracer
    if tracer._amp_level is AmpLevel.O0 or in_place or op.label == "cast":
        return None
    dtypes = [x.dtype if x is not None and x.dtype in _CASTABLE else None for x in inputs]
    if all(dtype is None for dtype in dtypes):
        return None
    target, reason = amp_dtype(tracer, machine.device, op, dtypes)
    if target != FLOAT32 and place.host is None and machine.recorder is None:
        target, reason = FLOAT32, "the inputs are on the CPU"
    if target != FLOAT32 and op.label in _NORMS:
        dtypes[1:] = [None] * (len(dtypes) - 1)
    return Decision(tuple([None if d is None or d == target else target for d in dtypes]), reason)


def amp_dtype(
    tracer: Tracer, device: Device, op: Op, dtypes: Sequence[DType | None]
) -> tuple[DType, str]:
    low, name, level = BY_NAME[tracer._amp_dtype], op.label, tracer._amp_level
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
        for position, dtype in enumerate(dtypes[:1] if name in _NORMS else dtypes, 1):
            if dtype is not None and dtype == FLOAT32:
                return FLOAT32, f"promoted by float32 input {position}"
        reason = "no float32 input"
    if is_unsupported(device, op, low):
        return FLOAT32, f"no {low.name} kernel"
    return low, reason


def is_unsupported(device: Device, op: Op, dtype: DType) -> bool:
    """Only GPU and XPU builds list the ops that lack a half-precision kernel."""
    kernel = op.kernel_name
    return (
        device.paddle.place.type in ("gpu", "xpu")
        and kernel is not None
        and kernel in known_ops()
        and not device.build_has_kernel(kernel, dtype)
    )


def promote(
    machine: Machine, op: Op, inputs: Any, place: Device, in_place: bool
) -> Decision | None:
    name = op.label
    if name not in _PROMOTING:
        return None
    a, b, *rest = inputs
    if a.dtype == b.dtype:
        if name != "elementwise_div" or a.dtype in FLOATS:
            return None
        target = FLOAT32
    elif name in _SCALAR_AWARE and not in_place and not (a.shape and b.shape):
        target = _with_scalar(a, b)
        if name == "elementwise_div" and target not in FLOATS:
            target = FLOAT32
    elif a.dtype not in FLOATS or b.dtype not in FLOATS:
        raise TypeError(
            f"(InvalidType) Type promotion only support calculations between floating-point "
            f"numbers, but {name} got {a.dtype} and {b.dtype}. Cast one of them."
        )
    elif name == "elementwise_add" and _adds_without_cast(machine.device, a.dtype, b.dtype):
        return None
    else:
        target = _wider(a.dtype, b.dtype)
    casts = (None if x.dtype == target else target for x in (a, b))
    return Decision((*casts, *[None] * len(rest)), f"type promotion of {a.dtype} and {b.dtype}")


def _adds_without_cast(device: Device, a: DType, b: DType) -> bool:
    place = device.paddle.place
    return place.type in ("gpu", "xpu") and not place.rocm and a == FLOAT32 and b in HALVES


def _with_scalar(a: Shaped, b: Shaped) -> DType:
    same_kind = (a.dtype in FLOATS) == (b.dtype in FLOATS) and BOOL not in (a.dtype, b.dtype)
    if same_kind and (a.shape or b.shape):
        return a.dtype if a.shape else b.dtype
    return _wider(a.dtype, b.dtype)


def _wider(a: DType, b: DType) -> DType:
    if a in FLOATS and b in FLOATS:
        return FLOAT64 if FLOAT64 in (a, b) else FLOAT32
    return a if a in FLOATS else b if b in FLOATS else np.promote_types(a, b)
