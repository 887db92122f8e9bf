"""Which devices a test runs on."""

from collections.abc import Iterable
from pathlib import Path

import pytest

from simamp.device import Device, find_device, select_devices
from simamp.device.overrides import parse_overrides, with_overrides
from simamp.errors import InputError
from simamp.golden.format import read_header
from simamp.testing.ids import devices_in
from simamp.testing.paddle_mode import is_paddle_mode

_HALVES = ("float16", "bfloat16")


class DeviceName(str):
    """What `simamp_device` gives: the name, with the facts that tests most often ask for."""

    name: str
    #: The dtypes that `auto_cast` allows.
    amp_dtypes: tuple[str, ...]
    #: One of cpu, gpu, xpu and custom.
    place: str

    @classmethod
    def of(cls, device: Device) -> "DeviceName":
        name = cls(device.name)
        name.name, name.amp_dtypes, name.place = (
            device.name,
            device.paddle.amp.dtypes,
            device.paddle.place.type,
        )
        return name


def chosen_devices(config: pytest.Config) -> list[Device]:
    """A path in the ini file is relative to the rootdir. Test ids may add devices of their own."""
    from_ini = [
        str(config.rootpath / item) if item.endswith(".toml") else item
        for items in config.getini("simamp_device")
        for item in filter(None, items.split(","))
    ]
    devices = select_devices(config.option.simamp_device or from_ini)
    if not config.option.simamp_device:
        named = devices_in(config.args, follow_the_file=is_paddle_mode(config.option))
        labels = {device.label for device in devices}
        devices += [find_device(name) for name in dict.fromkeys(named) if name not in labels]
    overrides = parse_overrides(config.option.simamp_set)
    return [with_overrides(device, overrides) for device in devices]


class Replays:
    """The chosen devices at the revisions in golden files' headers. Each is made only once."""

    def __init__(self) -> None:
        self._made: dict[tuple[Device, frozenset[tuple[str, int]]], Device] = {}

    def of(self, device: Device, golden: Path) -> Device:
        if device.pinned:
            return device
        try:
            revisions = read_header(golden).revisions
            key = device, frozenset(revisions.items())
            if key not in self._made:
                self._made[key] = _at_revisions(device, revisions)
            return self._made[key]
        except InputError:  # Comparing with the file will say what is wrong with it.
            return device


def _at_revisions(device: Device, revisions: dict[str, int]) -> Device:
    found = find_device(device.path if device.origin == "path" else device.name, revisions)
    if found.revisions == device.revisions:
        return device
    return with_overrides(found, device.overrides)


def as_marked(device: Device, markers: Iterable[pytest.Mark]) -> list[Device]:
    """A device that was chosen by its bare name takes the revisions that a marker gives it."""
    for marker in markers if not device.pinned else ():
        named = _named(device, marker.args)
        if named and all(other.pinned for other in named):
            return [with_overrides(other, device.overrides) for other in named]
    return [device]


def _named(device: Device, names: tuple[str, ...]) -> list[Device]:
    return [named for named in select_devices(names) if named.name == device.name] if names else []


def passes_markers(device: Device, markers: Iterable[pytest.Mark]) -> bool:
    return all(_passes(device, *marker.args, **marker.kwargs) for marker in markers)


def _passes(
    device: Device, *names: str, amp: str | None = None, place: str | None = None, **unknown: object
) -> bool:
    if unknown or amp not in (None, *_HALVES) or place not in (None, "cpu", "gpu", "xpu", "custom"):
        raise InputError(
            "the marker simamp_devices takes device names, amp='float16' or 'bfloat16', and "
            "place='cpu', 'gpu', 'xpu' or 'custom'."
        )
    revisions = [n.revision if n.pinned else device.revision for n in _named(device, names)]
    return (
        (not names or device.revision in revisions)
        and amp in (None, *device.paddle.amp.dtypes)
        and place in (None, device.paddle.place.type)
    )
