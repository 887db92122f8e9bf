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


#: The files of one device, by their revisions.
Shelf = Mapping[int, Entry]


def catalog() -> dict[str, Shelf]:
    """Devices by name and alias. A user's own comes before a built-in of the same name."""
    return {**built_ins(), **_installed(), **_on_search_path()}


@cache
def built_ins() -> Mapping[str, Shelf]:
    return _index(_descriptor_files(BUILT_IN_FOLDER), "built-in")


def latest(shelf: Shelf) -> Entry:
    return shelf[max(shelf)]


def _on_search_path() -> dict[str, Shelf]:
    entries: dict[str, Shelf] = {}
    for folder in filter(None, os.environ.get("SIMAMP_DEVICE_PATH", "").split(os.pathsep)):
        if not Path(folder).is_dir():
            raise InputError(f"SIMAMP_DEVICE_PATH: {folder} is not a folder. Correct or remove it.")
        entries = _index(_descriptor_files(Path(folder)), "SIMAMP_DEVICE_PATH") | entries
    return entries


@cache
def _installed() -> Mapping[str, Shelf]:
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


def _index(paths: Iterable[Path], origin: Origin) -> dict[str, Shelf]:
    """What a file says decides its name and revision, and not what it is called."""
    shelves: dict[str, dict[int, Entry]] = {}
    by_name: dict[str, Shelf] = {}
    for path in paths:
        entry, fields = Entry(path.resolve(), origin), read_fields(path)
        shelf, revision = shelves.setdefault(fields["name"], {}), fields.get("revision", 1)
        if shelf.setdefault(revision, entry) != entry:
            raise InputError(
                f"{path}: the name {fields['name']!r} is taken by {shelf[revision].path}. "
                "Rename one, or give it another revision."
            )
        for name in (fields["name"], *fields["aliases"]):
            if by_name.setdefault(name, shelf) is not shelf:
                raise InputError(
                    f"{path}: the name {name!r} is taken by {latest(by_name[name]).path}. "
                    "Rename one."
                )
    return by_name
