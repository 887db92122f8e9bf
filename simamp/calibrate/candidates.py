"""Devices that might be the card, and what the experiments give on them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from msgspec import structs

from simamp import paddle
from simamp.calibrate.collect import SEEDS, outcome
from simamp.calibrate.experiments import EXPERIMENTS
from simamp.calibrate.result import Outcome
from simamp.device import Device
from simamp.engine.machine import Machine, running
from simamp.golden.store import switches_in

#: New values of fields, by their whole keys.
Changes = Mapping[str, Any]
FITTED, KEPT_BACK = 0, 1


def value_of(device: Device, key: str) -> Any:
    half, part, field = key.split(".")
    return getattr(getattr(getattr(device, half), part), field)


def changed(device: Device, changes: Changes) -> Device:
    """Unlike `with_overrides` it checks nothing, since a search makes thousands."""
    descriptor = device.descriptor
    for key, value in changes.items():
        half_name, part_name, field = key.split(".")
        half = getattr(descriptor, half_name)
        part = structs.replace(getattr(half, part_name), **{field: value})
        half = structs.replace(half, **{part_name: part})
        descriptor = structs.replace(descriptor, **{half_name: half})
    return replace(device, descriptor=descriptor)


def simulated(device: Device, experiment: str, which: int = FITTED) -> Outcome:
    function, arguments = EXPERIMENTS[experiment]
    with running(Machine(device)):
        return Outcome(**outcome(paddle, SEEDS[which], function, *arguments))


@contextmanager
def without_switches() -> Iterator[None]:
    """Paddle's environment variables on this machine say nothing about the card's."""
    switches = switches_in(os.environ)
    for name in switches:
        del os.environ[name]
    try:
        yield
    finally:
        os.environ.update(switches)
