"""From what a user types (a name, a path, a list, `all`) to devices."""

import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from simamp.device.catalog import Entry, built_in_revision, built_ins, catalog
from simamp.device.device import Device
from simamp.device.files import build_descriptor, read_fields
from simamp.errors import InputError, suggest

_HOST = "cpu"


def find_device(spec: str | os.PathLike[str], revisions: Mapping[str, int] | None = None) -> Device:
    """The device with this name, this ``name@revision`` or this descriptor file.

    `revisions` holds built-in descriptors at the revisions that a recording was made with.
    """
    revisions = revisions or {}
    return _resolve(_locate(spec, Path(), revisions), revisions)


def default_device() -> Device:
    try:
        return find_device(os.environ.get("SIMAMP_DEVICE") or "gpu")
    except InputError as error:
        raise InputError(f"SIMAMP_DEVICE: {error}") from None


def device_or_default(spec: str | os.PathLike[str] | None) -> Device:
    return default_device() if spec is None else find_device(spec)


def all_devices() -> list[Device]:
    devices = [_resolve(entry, {}) for entry in set(catalog().values())]
    return sorted(devices, key=_listing_order)


def select_devices(specs: Iterable[str]) -> list[Device]:
    """The devices of some ``--device`` values, each once. With none, the default device."""
    devices: dict[str, Device] = {}
    for spec in specs:
        items = [spec] if os.path.isfile(spec) else [item.strip() for item in spec.split(",")]
        for item in filter(None, items) if any(items) else [""]:
            for device in all_devices() if item.lower() == "all" else [find_device(item)]:
                other = devices.setdefault(device.name, device)
                if other.path != device.path:
                    raise InputError(
                        f"{other.path} and {device.path} are both named {device.name!r}. "
                        "Choose one, or rename one."
                    )
    return list(devices.values()) or [default_device()]


def _listing_order(device: Device) -> tuple[bool, str, tuple[int, int], str]:
    place = device.paddle.place
    return device.origin != "built-in", place.type, place.capability, device.name


def _locate(
    spec: str | os.PathLike[str],
    folder: Path,
    revisions: Mapping[str, int],
    child: Path | None = None,
) -> Entry:
    text = os.fspath(spec)
    if not isinstance(spec, str) or text.lower().endswith(".toml") or Path(text).name != text:
        return Entry((folder / text).resolve(), "path")
    name, pinned, revision = text.strip().lower().partition("@")
    if pinned and revision.isdecimal():
        return built_in_revision(name, int(revision))
    entries = catalog()
    if pinned or name not in entries:
        raise InputError(
            f"unknown device {text!r}.{suggest(name, entries)} Choose from "
            f"{', '.join(sorted(entries))}, or give the path of a .toml descriptor."
        )
    entry = entries[name]
    if entry.path == child:  # It extends the built-in whose name it took.
        entry = built_ins().get(name, entry)
    if entry.origin == "built-in" and entry.path.stem in revisions:
        return built_in_revision(name, revisions[entry.path.stem])
    return entry


def _resolve(entry: Entry, revisions: Mapping[str, int], children: tuple[Path, ...] = ()) -> Device:
    if entry.origin == "built-in":
        return _built_in(entry, revisions.get(_HOST))
    if entry.path in children:
        loop = " -> ".join(path.name for path in (*children, entry.path))
        raise InputError(
            f"{children[-1]}: extends goes round in a loop ({loop}). "
            "Make one of them extend a built-in device."
        )
    return _load(entry, revisions, children)


@cache
def _built_in(entry: Entry, host_revision: int | None) -> Device:
    """Built-ins name the revision that they extend, so only their host can vary."""
    return _load(entry, {_HOST: host_revision} if host_revision else {}, ())


def _load(entry: Entry, revisions: Mapping[str, int], children: tuple[Path, ...]) -> Device:
    fields = read_fields(entry.path)
    base = None
    if "extends" in fields:
        try:
            base_entry = _locate(fields["extends"], entry.path.parent, revisions, entry.path)
        except InputError as error:
            raise InputError(f"{entry.path}: extends: {error}") from None
        base = _resolve(base_entry, revisions, (*children, entry.path))
    descriptor = build_descriptor(entry.path, fields, base.descriptor if base else None)

    host = None
    if descriptor.paddle.place.type != "cpu":
        latest = built_ins()[_HOST]
        pinned = built_in_revision(_HOST, revisions[_HOST]) if _HOST in revisions else latest
        host = _built_in(pinned, None)
    if entry.origin == "built-in":
        own = {descriptor.name: descriptor.revision}
    else:
        own = dict(base.revisions) if base else {}
    return Device(
        descriptor, entry.path, entry.origin, {**own, **(host.revisions if host else {})}, host
    )
