"""Changing single fields of a device, as `--set` and Paddle's own switches do."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from simamp.device.amp_overrides import AMP_PREFIX, amp_overrides_in
from simamp.device.device import COMMENTARY, Device
from simamp.device.files import Fields, build_descriptor, check_fields
from simamp.device.lookup import host_for
from simamp.errors import InputError

Overrides = Mapping[str, Any]


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """From `KEY=VALUE` texts. A value is TOML, in which words need no quotes."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise InputError(
                f"--set {assignment}: write KEY=VALUE, as in hardware.sums.accumulator=float16."
            )
        overrides[key] = _parse_value(text)
    return overrides


def _parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        if text.startswith("[") and text.endswith("]"):
            return [item.strip().strip("'\"") for item in text[1:-1].split(",")]
        return text


def with_overrides(device: Device, overrides: Overrides, *, replace_tables: bool = False) -> Device:
    """A field that is a table gains the given entries, unless `replace_tables` drops its own."""
    if not overrides:
        return device
    amp_overrides_in(overrides)  # To refuse a bad one now.
    fields: Fields = {}
    for key, value in overrides.items():
        if key.startswith(AMP_PREFIX):
            continue
        *tables, last = key.split(".")
        if len(tables) < 2 or tables[0] not in ("hardware", "paddle"):
            raise InputError(
                f"--set {key}: give a field's whole key, "
                f"as `simamp devices {device.label}` shows it."
            )
        table = fields
        for name in tables:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise InputError(f"--set {key}: another --set gives {name} a value. Keep one.")
        table[last] = value
    check_fields("--set", fields)
    identity = {
        name: getattr(device.descriptor, name)
        for name in ("name", "revision", "extends", "summary")
    }
    descriptor = build_descriptor("--set", fields | identity, device.descriptor, replace_tables)
    is_card = descriptor.paddle.place.type != "cpu"
    host = (device.host or host_for(device.revisions)) if is_card else None
    return replace(
        device, descriptor=descriptor, host=host, overrides={**device.overrides, **overrides}
    )


def facts(device: Device) -> dict[str, Any]:
    """Every field that can change a result, by its whole key."""
    return {
        f"{key}.{name}": msgspec.to_builtins(value)
        for key, part in device.parts()
        for name, value in msgspec.structs.asdict(part).items()
        if name not in COMMENTARY
    }
