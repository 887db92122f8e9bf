"""`simamp devices`."""

import json
import math
from argparse import Namespace
from typing import Any

from simamp.device import Device, all_devices, find_device
from simamp.device.overrides import facts, parse_overrides, with_overrides

_COLUMNS = (
    "device",
    "place",
    "AMP",
    "matrix unit",
    "evidence",
    "float32 matmul",
    "float32 conv",
    "summary",
)


def main(options: Namespace) -> int:
    overrides = parse_overrides(options.set)
    listed = options.name is None or options.name.lower() == "all"
    devices = [
        with_overrides(d, overrides)
        for d in (all_devices() if listed else [find_device(options.name)])
    ]
    if options.json:
        described = [_described(device) for device in devices]
        print(json.dumps(described if listed else described[0], indent=2))
    elif listed:
        _print_table(devices)
    else:
        _print_one(devices[0])
    return 0


def _described(device: Device) -> dict[str, Any]:
    own = device.descriptor
    described: dict[str, Any] = {
        "name": own.name,
        "aliases": own.aliases,
        "revision": own.revision,
        "summary": own.summary,
        "origin": device.origin,
    }
    for key, part in device.parts():
        half, name = key.split(".")
        described.setdefault(half, {})[name] = {"evidence": part.evidence, "source": part.source}
    for key, value in facts(device).items():
        half, name, field = key.split(".")
        described[half][name][field] = None if value == math.inf else value
    return described


def _print_table(devices: list[Device]) -> None:
    rows = [_COLUMNS, *map(_row, devices)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


def _row(device: Device) -> tuple[str, ...]:
    unit, paddle, aliases = device.hardware.matrix_unit, device.paddle, device.descriptor.aliases
    return (
        device.name + (f" (= {', '.join(aliases)})" if aliases else ""),
        paddle.place.custom_type or paddle.place.type,
        ", ".join(paddle.amp.dtypes) or "none",
        "int16" if paddle.matmul.float16 == "int16" else unit.model,
        unit.evidence,
        paddle.matmul.float32,
        paddle.conv.float32,
        device.descriptor.summary,
    )


def _print_one(device: Device) -> None:
    origin = "built in" if device.origin == "built-in" else device.path
    print(
        f"{device.name}, revision {device.descriptor.revision} ({origin}): "
        f"{device.descriptor.summary}"
    )
    stated = facts(device)
    for key, part in device.parts():
        print(f"\n[{key}] {part.evidence}. {part.source}".rstrip())
        for name, value in stated.items():
            if name.startswith(f"{key}."):
                print(f"  {name} = {json.dumps(value)}")
