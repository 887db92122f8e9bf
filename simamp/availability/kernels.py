"""What becomes of an op and its gradient in each dtype, by the dispatcher's own look-up."""

from typing import Literal

from msgspec import Struct

from simamp.arithmetic.formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, DType
from simamp.device import Device
from simamp.device.schema import Evidence
from simamp.engine.execute import device_with_kernel
from simamp.engine.op import Gradient, Op, Spec
from simamp.framework import amp_lists
from simamp.framework.cast_policy import is_unsupported
from simamp.ops import OPS

DTYPES = (FLOAT32, FLOAT16, BFLOAT16, FLOAT64)
_HALVES = (FLOAT16, BFLOAT16)

Outcome = Literal["native", "cpu-fallback", "not-found"]
AmpList = Literal["white", "white-float16", "black", "black-at-O2", "none", "never-cast"]


class Kernel(Struct):
    #: Its row in the device's table. None if it needs none.
    name: str | None
    #: Those that the device itself has.
    dtypes: list[str]
    outcomes: dict[str, Outcome]
    evidence: Evidence
    source: str


class Support(Struct):
    """One op on one device."""

    forward: Kernel
    #: None if the op has no gradient.
    backward: Kernel | None
    #: The half types that the device has for the op, and lacks for its gradient.
    gradient_lacks: list[str]
    #: The half types that AMP knows to be missing, and so replaces with float32.
    amp_avoids: list[str]


class _Named(Op):
    """As much of an op as finding its kernel takes. simamp need not have the op."""

    legacy: str
    kernel: str | None

    @property
    def label(self) -> str:
        return self.legacy

    @property
    def kernel_name(self) -> str | None:
        return self.kernel


def support(legacy: str, device: Device) -> Support:
    op = _named(legacy)
    forward, gradient = _kernel(op, device), _gradient(op, device)
    backward = None if gradient is None else _kernel(gradient, device)
    lost = set(forward.dtypes) - set((backward or forward).dtypes)
    is_cast = _is_cast(legacy)
    return Support(
        forward,
        backward,
        gradient_lacks=[half.name for half in _HALVES if half.name in lost],
        amp_avoids=[half.name for half in _HALVES if is_cast and is_unsupported(device, op, half)],
    )


def amp_list(legacy: str, device: Device) -> AmpList:
    if not _is_cast(legacy):
        return "never-cast"
    if legacy in amp_lists.EXTRA_BLACK_LIST or legacy in device.amp_overrides.custom_black_list:
        return "black-at-O2"
    if legacy in amp_lists.FP16_BLACK_LIST:
        return "black"
    if legacy in amp_lists.ONLY_FP16_WHITE_LIST:
        return "white-float16"
    return "white" if legacy in amp_lists.WHITE_LIST else "none"


def _is_cast(legacy: str) -> bool:
    """AMP leaves alone an op that writes to its inputs."""
    return not legacy.endswith("_") and (legacy not in OPS or OPS[legacy].kind.amp_inputs != 0)


def _named(legacy: str) -> _Named:
    if legacy in OPS and _overrides(OPS[legacy].kind, "kernel_name"):
        return _Named(legacy, _blank(OPS[legacy].kind).kernel_name)
    return _Named(legacy, legacy.rstrip("_"))


def _gradient(op: _Named, device: Device) -> Op | None:
    gradient = Gradient(op, wanted=(True,))
    is_listed = gradient.label in device.known_ops
    if op.label not in OPS:
        return gradient if is_listed else None
    kind = OPS[op.label].kind
    if kind.differentiable == 0:
        return None
    if _overrides(kind, "reverse"):
        return _blank(kind).reverse(Spec((), FLOAT32)) or gradient
    return gradient if is_listed or _overrides(kind, "backward") else None


def _overrides(kind: type[Op], member: str) -> bool:
    return getattr(kind, member) is not getattr(Op, member)


def _blank(kind: type[Op]) -> Op:
    """No attribute has a say in which kernel runs."""
    return kind(**dict.fromkeys(kind.__struct_fields__))


def _kernel(op: Op, device: Device) -> Kernel:
    name = op.kernel_name_on(device)
    outcomes = {dtype.name: _outcome(op, device, dtype) for dtype in DTYPES}
    dtypes = [dtype for dtype, outcome in outcomes.items() if outcome == "native"]
    if name is None:
        return Kernel(name, dtypes, outcomes, "assumed", "simamp runs it in every dtype.")
    evidence, source = device.kernel_evidence(name)
    return Kernel(name, dtypes, outcomes, evidence, source)


def _outcome(op: Op, device: Device, dtype: DType) -> Outcome:
    found = device_with_kernel(device, op, dtype)
    return "not-found" if found is None else "native" if found is device else "cpu-fallback"
