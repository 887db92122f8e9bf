"""Which recordings `simamp check` replays. All that was named is among them, or it is an error."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from simamp.device import Device, find_device, select_devices
from simamp.device.lookup import lasting_name
from simamp.device.overrides import Overrides, with_overrides
from simamp.errors import InputError
from simamp.golden.format import Header, read_header
from simamp.golden.store import (
    device_of_file,
    header_of,
    is_of_script,
    is_same_file,
    listing,
    recorded_device,
    root_of,
)
from simamp.runner.job import require_script


class Replay(NamedTuple):
    golden: Path
    header: Header
    #: The device that was asked for, if one was.
    named: Device | None

    def device(self, root: Path) -> Device:
        """A descriptor that was named stands in for the recorded one of its name."""
        named, header = self.named, self.header
        if named is None or not (named.given_path or header.descriptor):
            return recorded_device(header, root)
        found = find_device(named.given_path or lasting_name(named), header.revisions)
        return with_overrides(found, header.overrides)


def selected(
    golden: Path,
    scripts: Sequence[Path],
    device_specs: Sequence[str],
    ranks: int | None,
    overrides: Overrides,
) -> list[Replay]:
    root = root_of(golden)
    for path in scripts:
        require_script(path)
    recordings = [
        Replay(path, header, None)
        for path, header in recordings_in(golden, {script.stem for script in scripts})
        if ranks in (None, header.ranks)
    ]
    chosen: list[Replay] = []
    missing = []
    wanted: Sequence[Path | None] = scripts if scripts else [None]
    for script, device in itertools.product(wanted, _devices(device_specs)):
        found = [
            replay._replace(named=device)
            for replay in recordings
            if (script is None or is_of_script(replay.header, script, root))
            and (device is None or _is_on(device, replay, root))
        ]
        # With none that was made so, the others show what the overrides change.
        found = [r for r in found if overrides and r.header.overrides == overrides] or found
        chosen += found if device is None else _nearest_to(device, found, root)
        if not found:
            missing.append(" on ".join(str(part) for part in (script, _label(device)) if part))
    if missing:
        subject = f" of {', '.join(filter(None, missing))}" if any(missing) else ""
        raise InputError(
            f"nothing to check: {golden} holds no matching recording{subject}"
            f"{f' with --ranks {ranks}' if ranks else ''}. "
            "Make one with `simamp record SCRIPT --device D`."
        )
    return [replay for _, replay in sorted({replay.golden: replay for replay in chosen}.items())]


def _devices(specs: Sequence[str]) -> list[Device | None]:
    """None stands for whatever is recorded. It comes first, so that a named device overrules it."""
    items = [item for s in specs for item in ([s] if os.path.isfile(s) else s.split(","))]
    if not (named := [item for item in items if item.strip().lower() != "all"]):
        return [None]
    # A stray comma names nothing, but an empty --device is an error.
    devices = select_devices([item for item in named if item.strip()] or [""])
    return [*devices] if len(named) == len(items) else [None, *devices]


def _label(device: Device | None) -> str | None:
    return None if device is None else device.full_name if device.pinned else device.name


def _is_on(device: Device, replay: Replay, root: Path) -> bool:
    """A bare name selects the recordings of every revision."""
    if _device_name(replay.header.device) != device.name:
        return False
    recorded = device_of_file(replay.golden, root) if device.pinned else None
    return recorded is None or recorded.revision == device.revision


def _nearest_to(device: Device, replays: list[Replay], root: Path) -> list[Replay]:
    """Of a script's recordings on descriptors of one name, those on this very one, if any are."""

    def is_own(header: Header) -> bool:
        if header.descriptor:
            return is_same_file(root / header.descriptor, device.path)
        return device.given_path is None

    served = {replay.header.script for replay in replays if is_own(replay.header)}
    return [r for r in replays if is_own(r.header) or r.header.script not in served]


def recordings_in(golden: Path, stems: set[str]) -> Iterator[tuple[Path, Header]]:
    """Scripts' recordings lie one folder down. Tests' lie deeper, and are pytest's to check."""
    for entry in listing(golden):
        if _is_recording(entry) and not os.path.isdir(entry):
            raise _stray(entry, golden)
        if os.path.isfile(entry) or (stems and entry.name not in stems):
            continue
        for path in listing(entry):
            if os.path.isdir(path):
                _require_only_tests(path, golden)
            elif _is_recording(path) and not (header := read_header(path)).test:
                if _device_name(path.stem) != _device_name(header.device):
                    raise _stray(path, golden)
                yield path, header


def _require_only_tests(folder: Path, golden: Path) -> None:
    for path in listing(folder):
        if os.path.isdir(path) and not path.is_symlink():
            _require_only_tests(path, golden)
        elif _is_recording(path) and (header := header_of(path)) and not header.test:
            raise _stray(path, golden)


def _is_recording(path: Path) -> bool:
    """macOS leaves a `._` twin beside each file on a foreign disk."""
    return path.suffix.lower() == ".jsonl" and not path.name.startswith("._")


def _device_name(marked: str) -> str:
    """Without the revision and the marks of overrides and variants."""
    return marked.partition("~")[0].partition("+")[0].partition("@")[0].lower()


def _stray(path: Path, golden: Path) -> InputError:
    return InputError(
        f"{path}: this file is out of place, since a script's recording belongs in "
        f"{golden}/<script stem>/<its device>.jsonl. Move or delete it, or correct --golden."
    )
