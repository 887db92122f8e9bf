"""Which devices a test runs on."""

from collections.abc import Iterable

import pytest

from simamp.device import Device, select_devices
from simamp.device.overrides import parse_overrides, with_overrides
from simamp.errors import InputError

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
    """A path in the ini file is relative to the rootdir."""
    from_ini = [
        str(config.rootpath / item) if item.endswith(".toml") else item
        for items in config.getini("simamp_device")
        for item in filter(None, items.split(","))
    ]
    overrides = parse_overrides(config.option.simamp_set)
    return [
        with_overrides(device, overrides)
        for device in select_devices(config.option.simamp_device or from_ini)
    ]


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
    return (
        (not names or device.name in {named.name for named in select_devices(names)})
        and amp in (None, *device.paddle.amp.dtypes)
        and place in (None, device.paddle.place.type)
    )
