"""The golden folder: what its files are called, what their headers say, and putting them there."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from simamp.device import Device, find_device
from simamp.device.lookup import lasting_name
from simamp.device.overrides import with_overrides
from simamp.errors import InputError
from simamp.files import replacing
from simamp.golden.format import VERSION, Header, read_header
from simamp.golden.tensors import tensors_path

_SWITCH_PREFIXES = ("FLAGS_", "XPU_PADDLE_", "XPU_BLACK_LIST", "NVIDIA_TF32_OVERRIDE")


def is_switch(variable: str) -> bool:
    """Whether an environment variable can change what a run computes."""
    return variable.startswith(_SWITCH_PREFIXES)


def switches_in(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in sorted(environment) if is_switch(name)}


def file_name(device: Device, folder: Path, root: Path) -> str:
    """The device's file in `folder`. It names the revision only to stay apart from a namesake's."""
    digest = hashlib.sha256(msgspec.json.encode(device.overrides, order="sorted")).hexdigest()
    ending = f"+{digest[:8]}.jsonl" if device.overrides else ".jsonl"
    plain, full = device.name + ending, device.full_name + ending
    if os.path.exists(folder / full):
        return full
    if not device.has_namesake:
        return plain
    owner = device_of_file(folder / plain, root)
    return plain if owner and owner.revision == device.revision else full


def relative(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path.resolve(), root.resolve())).as_posix()


def new_header(device: Device, root: Path, **fields: Any) -> Header:
    """A descriptor is named by its path unless it is built in or is found from outside `root`."""
    by_path = device.origin == "path" or (
        device.origin == "SIMAMP_DEVICE_PATH" and device.path.is_relative_to(root.resolve())
    )
    return Header(
        simamp_golden=VERSION,
        device=lasting_name(device),
        descriptor=relative(device.path, root) if by_path else "",
        revisions=dict(sorted(device.revisions.items())),
        descriptor_digest=device.digest,
        overrides=dict(sorted(device.overrides.items())),
        **fields,
    )


def recorded_device(header: Header, root: Path) -> Device:
    """The device of a recording, with its built-in parts at the revisions that it was made on."""
    found = find_device(
        root / header.descriptor if header.descriptor else header.device, header.revisions
    )
    return with_overrides(found, header.overrides)


def device_of_file(golden: Path, root: Path) -> Device | None:
    """None if the file is absent or cannot be replayed, which comparing with it will explain."""
    try:
        return recorded_device(read_header(golden), root)
    except InputError:
        return None


def install(recording: Path, golden: Path) -> None:
    """Tensors go first: as they are named by digest, new ones never mislead an old recording."""
    for source, target in ((tensors_path(recording), tensors_path(golden)), (recording, golden)):
        if source.exists():
            with source.open("rb") as old, replacing(target) as new:
                shutil.copyfileobj(old, new)
    if not tensors_path(recording).exists():
        try:
            tensors_path(golden).unlink(missing_ok=True)
        except OSError as error:
            raise InputError(
                f"{tensors_path(golden)}: cannot remove this file: {error.strerror}."
            ) from None
