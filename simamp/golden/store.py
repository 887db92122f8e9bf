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
from simamp.golden.coverage import EVERYTHING
from simamp.golden.format import VERSION, Header, read_header
from simamp.golden.tensors import tensors_path

_SWITCH_PREFIXES = (
    "FLAGS_", "NVIDIA_TF32_OVERRIDE", "PADDLE_DISTRI_BACKEND", "PADDLE_INF_NAN_SKIP_",
    "XPU_BLACK_LIST", "XPU_PADDLE_",
    "xpu_adamw_moment_dtype", "XPU_ADAMW_MOMENT_DTYPE",  # Windows makes the names upper case.
)  # fmt: skip


def is_switch(variable: str) -> bool:
    """Whether an environment variable can change what a run computes."""
    return variable.startswith(_SWITCH_PREFIXES)


def switches_in(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in sorted(environment) if is_switch(name)}


def file_name(device: Device, folder: Path, root: Path) -> str:
    """The device's file in `folder`. It names the revision only to stay apart from a namesake's."""
    ending = f"+{_short_digest(device.overrides)}.jsonl" if device.overrides else ".jsonl"
    plain, full = device.name + ending, device.full_name + ending
    if os.path.exists(folder / full):
        return full
    if not device.has_namesake:
        return plain
    owner = device_of_file(folder / plain, root)
    return plain if owner and owner.revision == device.revision else full


def script_file(header: Header, device: Device, folder: Path, root: Path) -> Path:
    """Where this way of running a script is kept. The first way gets the device's plain name."""
    first = folder / file_name(device, folder, root)
    marked = first.with_stem(
        f"{first.stem}~{_short_digest([*_variant(header), header.descriptor])}"
    )
    held = {path: header_of(path) for path in _variants_of(first)}
    for path, old in held.items():
        if old and _variant(old) == _variant(header) and _is_same_descriptor(old, header, root):
            return path
    return marked if marked in held or held.get(first) else first


def script_recordings(script: Path, device: Device, golden: Path) -> dict[Path, Header]:
    """Every recording of `script` on `device` in the golden folder, the plainly named one first."""
    root, folder = root_of(golden), golden / script.stem
    paths = _variants_of(folder / file_name(device, folder, root))
    headers = {path: read_header(path) for path in paths}
    return {path: header for path, header in headers.items() if is_of_script(header, script, root)}


def is_of_script(header: Header, script: Path, root: Path) -> bool:
    return not header.test and is_same_file(root / header.script, script)


def is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False


def listing(folder: Path) -> list[Path]:
    """Empty if the folder is absent. Unlike a glob, it does not pass over one that is shut."""
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not folder.is_symlink():
            return []
        raise InputError(f"{folder}: cannot read this folder: {error.strerror}.") from None


def _variants_of(first: Path) -> list[Path]:
    paths = [path for path in listing(first.parent) if path.suffix == ".jsonl"]
    return [path for path in paths if path.stem.partition("~")[0] == first.stem]


def _variant(header: Header) -> list[object]:
    """What tells apart the recordings of one script on one device."""
    return [header.args, header.seed, header.pins_entropy, header.ranks, header.switches]


def _is_same_descriptor(old: Header, new: Header, root: Path) -> bool:
    """One that is gone is taken to have moved."""
    if old.descriptor == new.descriptor:
        return True
    if old.descriptor and not os.path.isfile(root / old.descriptor):
        return True
    return is_same_file(root / old.descriptor, root / new.descriptor)


def _short_digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:8]


def root_of(golden: Path) -> Path:
    """The folder that holds the golden folder."""
    return golden.absolute().parent.resolve()


def relative(path: Path, root: Path) -> str:
    """Links inside `root` keep their names, so that a replay goes where they lead by then."""
    named, target, root = Path(os.path.abspath(path)), os.path.realpath(path), root.resolve()
    if os.path.realpath(named) == target:
        for parent in reversed(named.parents):
            if is_same_file(parent, root):
                return named.relative_to(parent).as_posix()
    return Path(os.path.relpath(target, root)).as_posix()


def new_header(device: Device, root: Path, **fields: Any) -> Header:
    fields = {"covers": EVERYTHING} | fields
    return Header(simamp_golden=VERSION, **device_fields(device, root), **fields)


def device_fields(device: Device, root: Path) -> dict[str, Any]:
    """A descriptor is named by its path unless it is built in or is found from outside `root`."""
    by_path = device.origin == "path" or (
        device.origin == "SIMAMP_DEVICE_PATH" and device.path.is_relative_to(root.resolve())
    )
    return {
        "device": lasting_name(device),
        "descriptor": relative(device.given_path or device.path, root) if by_path else "",
        "revisions": dict(sorted(device.revisions.items())),
        "descriptor_digest": device.digest,
        "overrides": dict(sorted(device.overrides.items())),
    }


def recorded_device(header: Header, root: Path) -> Device:
    """The device of a recording, with its built-in parts at the revisions that it was made on."""
    found = find_device(
        root / header.descriptor if header.descriptor else header.device, header.revisions
    )
    return with_overrides(found, header.overrides)


def header_of(golden: Path) -> Header | None:
    """None if the file is absent or damaged."""
    try:
        return read_header(golden)
    except InputError:
        return None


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
