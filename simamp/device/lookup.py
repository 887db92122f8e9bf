"""From what a user types (a name, a path, a list, `all`) to devices."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from simamp.device.catalog import Entry, Shelf, built_ins, catalog, latest
from simamp.device.device import Device
from simamp.device.files import build_descriptor, read_fields
from simamp.errors import InputError, suggest

#: By built-in device. A user's own is there from its second revision on, with `_OWN` in front.
Revisions = Mapping[str, int]

_HOST = "cpu"
_OWN = "own:"


def find_device(spec: str | os.PathLike[str], revisions: Revisions | None = None) -> Device:
    """The device with this name, this ``name@revision`` or this descriptor file.

    `revisions` holds descriptors at the revisions that a recording was made with.
    """
    revisions = revisions or {}
    device = _resolve(_locate(spec, Path(), revisions), revisions)
    if device.origin == "path":
        return replace(device, given_path=Path(spec).absolute())
    return replace(device, pinned=True) if "@" in os.fspath(spec) else device


def default_device() -> Device:
    try:
        return find_device(os.environ.get("SIMAMP_DEVICE") or "gpu")
    except InputError as error:
        raise InputError(f"SIMAMP_DEVICE: {error}") from None


def device_or_default(spec: str | os.PathLike[str] | None) -> Device:
    return default_device() if spec is None else find_device(spec)


def all_devices() -> list[Device]:
    """Each at its latest revision."""
    devices = [_resolve(entry, {}) for entry in set(map(latest, catalog().values()))]
    return sorted(devices, key=_listing_order)


def select_devices(specs: Iterable[str]) -> list[Device]:
    """The devices of some ``--device`` values, each once. With none, the default device."""
    devices: dict[str, Device] = {}
    for spec in specs:
        items = [spec] if os.path.isfile(spec) else [item.strip() for item in spec.split(",")]
        for item in filter(None, items) if any(items) else [""]:
            for device in all_devices() if item.lower() == "all" else [find_device(item)]:
                other = devices.setdefault(device.full_name, device)
                if other.path != device.path:
                    raise InputError(
                        f"{other.path} and {device.path} are both named {device.name!r}. "
                        "Choose one, or rename one."
                    )
    return told_apart(list(devices.values())) or [default_device()]


def told_apart(devices: Sequence[Device]) -> list[Device]:
    """Where one device is there in several revisions, their labels say which is which."""
    counts = Counter(name for name, _ in {(device.name, device.revision) for device in devices})
    return [
        replace(device, pinned=True, has_namesake=True) if counts[device.name] > 1 else device
        for device in devices
    ]


def lasting_name(device: Device) -> str:
    """With the device's revisions, this finds it again, even if a user's own has taken its name."""
    is_hidden = device.origin == "built-in" and latest(catalog()[device.name]).origin != "built-in"
    return device.full_name if is_hidden else device.name


def host_for(revisions: Revisions) -> Device:
    """The CPU that `revisions` names, or else the latest that is no later than they are."""
    shelf = built_ins()[_HOST]
    limit = max((number for name, number in revisions.items() if name in built_ins()), default=1)
    revision = revisions.get(_HOST) or max(number for number in shelf if number <= limit)
    return _built_in(_of_revision(_HOST, shelf, revision), None)


def _listing_order(device: Device) -> tuple[bool, str, tuple[int, int], str]:
    place = device.paddle.place
    return device.origin != "built-in", place.type, place.capability, device.name


def _locate(
    spec: str | os.PathLike[str], folder: Path, revisions: Revisions, child: Entry | None = None
) -> Entry:
    text = os.fspath(spec)
    if not isinstance(spec, str) or text.lower().endswith(".toml") or Path(text).name != text:
        return Entry((folder / text).resolve(), "path")
    name, pinned, number = text.strip().lower().partition("@")
    revision = int(number) if number.isdecimal() and len(number) < 10 else None
    # Nothing of a user's can take the place of a built-in revision.
    if revision and revision in built_ins().get(name, {}):
        return built_ins()[name][revision]
    shelves = catalog()
    if name not in shelves or (pinned and revision is None):
        raise InputError(
            f"unknown device {text!r}.{suggest(name, shelves)} Choose from "
            f"{', '.join(sorted(shelves))}, or give the path of a .toml descriptor."
        )
    shelf = shelves[name]
    if revision is not None:
        return _of_revision(name, shelf, revision)
    if child and any(entry.path == child.path for entry in shelf.values()):
        shelf = built_ins().get(name, shelf)  # It extends the built-in whose name it took.
    return _as_recorded(shelf, revisions) if revisions else latest(shelf)


def _as_recorded(shelf: Shelf, revisions: Revisions) -> Entry:
    newest = latest(shelf)
    if newest.origin == "built-in":
        name = _built_in(newest, None).name
        return _of_revision(name, shelf, revisions.get(name, max(shelf)))
    name = read_fields(newest.path)["name"]
    # A user may raise the number without keeping the old file. Reports then tell of the change.
    return shelf.get(revisions.get(_OWN + name, min(shelf)), newest)


def _of_revision(name: str, shelf: Shelf, revision: int) -> Entry:
    if revision in shelf:
        return shelf[revision]
    is_built_in = latest(shelf).origin == "built-in"
    raise InputError(
        f"there is no revision {revision} of {name!r}, only {', '.join(map(str, sorted(shelf)))}."
        + (" If it comes from a later release, upgrade simamp." if is_built_in else "")
    )


def _resolve(entry: Entry, revisions: Revisions, children: tuple[Path, ...] = ()) -> Device:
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


def _load(entry: Entry, revisions: Revisions, children: tuple[Path, ...]) -> Device:
    fields = read_fields(entry.path)
    base = None
    if "extends" in fields:
        try:
            base_entry = _locate(fields["extends"], entry.path.parent, revisions, entry)
        except InputError as error:
            raise InputError(f"{entry.path}: extends: {error}") from None
        base = _resolve(base_entry, revisions, (*children, entry.path))
    descriptor = build_descriptor(entry.path, fields, base.descriptor if base else None)

    if entry.origin == "built-in":
        rests_on = {descriptor.name: descriptor.revision}
    else:
        rests_on = dict(base.revisions) if base else {}
        if descriptor.revision > 1 and entry.origin != "path":
            rests_on[_OWN + descriptor.name] = descriptor.revision
    host = None
    if descriptor.paddle.place.type != "cpu":
        recorded = {_HOST: revisions[_HOST]} if _HOST in revisions else {}
        host = host_for(recorded | rests_on)
        rests_on |= host.revisions
    return Device(descriptor, entry.path, entry.origin, rests_on, host)
