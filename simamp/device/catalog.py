"""Where descriptors live: the search path, installed packages, and the built-in folder."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from simamp.device.device import Origin
from simamp.device.files import read_fields
from simamp.device.kernels import BUILT_IN_FOLDER
from simamp.errors import InputError


class Entry(NamedTuple):
    path: Path
    origin: Origin


def catalog() -> dict[str, Entry]:
    """Descriptors by name and alias. A user's own comes before a built-in of the same name."""
    return {**built_ins(), **_installed(), **_on_search_path()}


@cache
def built_ins() -> Mapping[str, Entry]:
    """The latest revisions. Earlier ones are kept beside them as ``<name>@<revision>.toml``."""
    latest = [path for path in _descriptor_files(BUILT_IN_FOLDER) if "@" not in path.name]
    return _index(latest, "built-in")


def built_in_revision(name: str, revision: int) -> Entry:
    latest = built_ins().get(name)
    if latest is not None:
        if read_fields(latest.path)["revision"] == revision:
            return latest
        earlier = latest.path.with_stem(f"{latest.path.stem}@{revision}")
        if earlier.is_file():
            return Entry(earlier, "built-in")
    raise InputError(
        f"this simamp has no revision {revision} of a built-in device {name!r}. "
        "If it comes from a later release, upgrade simamp."
    )


def _on_search_path() -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for folder in filter(None, os.environ.get("SIMAMP_DEVICE_PATH", "").split(os.pathsep)):
        if not Path(folder).is_dir():
            raise InputError(f"SIMAMP_DEVICE_PATH: {folder} is not a folder. Correct or remove it.")
        entries = _index(_descriptor_files(Path(folder)), "SIMAMP_DEVICE_PATH") | entries
    return entries


@cache
def _installed() -> Mapping[str, Entry]:
    points = sorted(metadata.entry_points(group="simamp.devices"), key=lambda point: point.name)
    return _index((path for point in points for path in _offered_files(point)), "entry point")


def _offered_files(point: metadata.EntryPoint) -> Iterator[Path]:
    """An entry point names a package, a descriptor's or a folder's path, or a function for one."""
    try:
        target = point.load()
        target = target() if callable(target) else target
        path = Path(str(target.__file__)).parent if isinstance(target, ModuleType) else Path(target)
    except Exception as error:
        raise InputError(
            f"the simamp.devices entry point `{point.name} = {point.value}` failed: {error!r}. "
            "Repair or uninstall its package."
        ) from None
    yield from _descriptor_files(path) if path.is_dir() else [path]


def _descriptor_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.toml") if path.name != "pyproject.toml")


def _index(paths: Iterable[Path], origin: Origin) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for path in paths:
        entry = Entry(path.resolve(), origin)
        fields = read_fields(path)
        for name in (fields["name"], *fields["aliases"]):
            if entries.setdefault(name, entry) != entry:
                raise InputError(
                    f"{path}: the name {name!r} is taken by {entries[name].path}. Rename one."
                )
    return entries
