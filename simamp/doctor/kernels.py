"""Ops that the device has no kernel for."""

from simamp.device import Device
from simamp.doctor.findings import FALLBACK, Finding
from simamp.doctor.marks import Sources
from simamp.engine.events import OpEvent
from simamp.engine.op import forward_op


class MissingKernels:
    def __init__(self, sources: Sources, device: Device) -> None:
        self._sources, self._device = sources, device
        self._found: dict[tuple[str, str], Finding] = {}

    def hear(self, event: OpEvent) -> None:
        if (event.lacks_kernel or event.fell_back) and (
            name := (event.op.label, event.dtype.name)
        ) not in self._found:
            self._found[name] = self._described(event)

    def findings(self) -> list[Finding]:
        return list(self._found.values())

    def _described(self, event: OpEvent) -> Finding:
        device = event.device if event.lacks_kernel else self._device
        kernel = event.op.kernel_name_on(device) or event.op.label
        evidence, source = device.kernel_evidence(kernel)
        has = ", ".join(sorted(device.kernel_dtypes(kernel))) or "no float dtype"
        outcome = (
            "Paddle raises an error here"
            if event.lacks_kernel
            else "it falls back to the CPU, which is slow"
        )
        rank, step, phase, layer = event.key
        return Finding(
            kind="missing-kernel",
            cause="not-found" if event.lacks_kernel else FALLBACK,
            op=event.op.label,
            layer=layer,
            line=self._sources.line_of(event),
            rank=rank,
            step=step,
            phase=phase,
            summary=f"{device.label} has no {event.dtype.name} kernel `{kernel}`, so {outcome}.",
            details=[f"The kernel exists for {has} [{evidence}{source and f': {source}'}]."],
            evidence=evidence,
            suspects=[forward_op(event.op).label] if event.dtype.itemsize == 2 else [],
        )
