"""The first draft of a descriptor: the nearest built-in device, with what the build reported."""

from collections.abc import Iterable

from msgspec import structs

from simamp.calibrate.bench import HALVES
from simamp.calibrate.candidates import Changes, changed
from simamp.calibrate.result import Registry, ReportedPlace, Result, plain
from simamp.device import Device, find_device
from simamp.device.catalog import built_ins, latest
from simamp.device.kernels import kernel_dtypes, known_ops, table_names
from simamp.framework.op_names import names_of

_NONE: frozenset[str] = frozenset()


def built_in_devices() -> list[Device]:
    shelves = {latest(shelf): (name, max(shelf)) for name, shelf in built_ins().items()}
    return [find_device(f"{name}@{revision}") for name, revision in sorted(shelves.values())]


def nearest_built_in(place: ReportedPlace) -> Device:
    """What the probe cannot see is inherited from it."""

    def distance(device: Device) -> tuple[int, ...]:
        own = device.paddle.place
        return (
            own.type != place.type,
            own.type == "cpu",  # A custom device needs a host.
            own.rocm != place.rocm,
            abs(own.generation - place.generation),
            *(abs(a - b) for a, b in zip(own.capability, place.capability, strict=True)),
            own.reported_name != place.reported_name,
        )

    return min(built_in_devices(), key=distance)


def as_reported(base: Device, place: ReportedPlace, result: Result) -> Device:
    changes = {
        f"paddle.place.{name}": plain(value) if isinstance(value, str) else value
        for name, value in structs.asdict(place).items()
    }
    if result.processors:
        changes["hardware.processors.count"] = result.processors
    for name, dtypes in structs.asdict(result.amp).items() if result.amp else ():
        changes[f"paddle.amp.{name}"] = tuple(dtype for dtype in HALVES if dtype in dtypes)
    return changed(base, {**changes, **_kernels(base, result)})


def card_registry(result: Result) -> Registry | None:
    return result.card_kernels or result.registry


def unknown_ops(device: Device, result: Result) -> list[str]:
    """Kernels that no table of ours names, and that a descriptor therefore cannot."""
    known = {name for op in device.known_ops for name in _spellings(op)}
    return sorted(
        op for op, has in (card_registry(result) or {}).items() if has and op not in known
    )


def _spellings(op: str) -> tuple[str, ...]:
    """A build may list a kernel under its old IR's name or its phi name, if that is no other's."""
    names = names_of(op)
    return op, *(name for name in (names.old_ir, names.phi) if name not in known_ops())


def _kernels(base: Device, result: Result) -> Changes:
    """The table that is nearest to the registry, and the rows in which it differs."""
    if not (registry := card_registry(result)):
        return {}
    own = base.paddle.kernels
    differences = {
        table: _differences(table, known_ops(table, *own.build), registry)
        for table in (own.table, *sorted(table_names()))
    }
    table = min(differences, key=lambda table: len(differences[table]))
    return {"paddle.kernels.table": table, "paddle.kernels.ops": differences[table]}


def _differences(table: str, ops: Iterable[str], registry: Registry) -> dict[str, tuple[str, ...]]:
    rows = {}
    for op in sorted(ops):
        spellings = (op,) if op in registry else _spellings(op)
        dtypes = next((registry[name] for name in spellings if name in registry), _NONE)
        if dtypes != kernel_dtypes(table, op):
            rows[op] = tuple(sorted(dtypes))
    return rows
