"""A case is a test on one device: making them, and what each is called and runs on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from unittest import TestCase

import pytest

from simamp.device import Device
from simamp.errors import InputError
from simamp.golden.coverage import EVERYTHING
from simamp.golden.store import file_name, header_of
from simamp.testing.devices import Replays, as_marked, chosen_devices, passes_markers
from simamp.testing.internals import MethodOnDevice, make_parametrizable, used_definitions
from simamp.testing.names import golden_folder
from simamp.testing.paddle_mode import ModuleOnDevice

_CHOSEN = pytest.StashKey[Device]()
_DEVICE = pytest.StashKey[Device]()
_COVERAGE = pytest.StashKey["Coverage"]()
_NONE_PASSES = pytest.mark.skip(reason="none of the chosen devices passes simamp_devices")


class Coverage(NamedTuple):
    """The fields of a header that say how to record again."""

    covers: tuple[str, ...]
    nested: dict[str, dict[str, int]]


class Cases:
    def __init__(self, config: pytest.Config, folder: Path) -> None:
        self.devices, self.folder = chosen_devices(config), folder
        self._updates: bool = config.option.simamp_update
        self._replays = Replays()

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        test, names = metafunc.definition, metafunc.fixturenames
        if "simamp_device" not in names:
            make_parametrizable(metafunc, "simamp_device")
        put_ours_first(names, used_definitions(test))
        if not test.getparent(ModuleOnDevice):
            cases = [pytest.param(d, id=d.label, marks=marks) for d, marks in self._marked(test)]
            metafunc.parametrize("simamp_device", cases, indirect=True)

    def on_each_device(self, test: pytest.Function) -> list[pytest.Function]:
        """Parametrize the one kind of test that pytest will not."""
        if not (test.cls and issubclass(test.cls, TestCase)) or chosen_for(test):
            return [test]
        cases: list[pytest.Function] = []
        for device, marks in self._marked(test):
            case = MethodOnDevice.from_parent(test.parent, name=f"{test.name}[{device.label}]")
            case.stash[_CHOSEN] = device
            for mark in marks:
                case.add_marker(mark)
            cases.append(case)
        return cases

    def _marked(self, test: pytest.Function) -> list[tuple[Device, list[pytest.MarkDecorator]]]:
        markers = list(test.iter_markers("simamp_devices"))
        try:
            devices = [d for chosen in self.devices for d in as_marked(chosen, markers)]
            devices = [device for device in devices if passes_markers(device, markers)]
        except InputError as error:
            raise pytest.fail.Exception(f"simamp: {test.nodeid}: {error}", pytrace=False) from None
        return [(device, []) for device in devices] or [(self.devices[0], [_NONE_PASSES])]

    def adopt(self, test: pytest.Item) -> None:
        """Put on the first device a test that gave no sign of needing one until it ran."""
        test.stash[_CHOSEN] = self.devices[0]

    def device_of(self, test: pytest.Item) -> Device | None:
        """What the test runs on: the chosen device, at the revision of the test's golden file."""
        if _DEVICE not in test.stash and (chosen := chosen_for(test)):
            test.stash[_DEVICE] = self._at_revision(chosen, self._folder_of(test))
        return test.stash.get(_DEVICE, None)

    def first_device_of(self, test: pytest.Item) -> Device:
        return self._at_revision(self.devices[0], self._folder_of(test))

    def coverage_of(self, test: pytest.Item) -> Coverage:
        """A test is run as it was when its golden file was written."""
        if _COVERAGE not in test.stash:
            old = None if self._updates else header_of(self.file_of(test))
            test.stash[_COVERAGE] = (
                Coverage(old.covers, old.nested) if old else Coverage(EVERYTHING, {})
            )
        return test.stash[_COVERAGE]

    def file_of(self, test: pytest.Item) -> Path:
        return self._file_in(self._folder_of(test), chosen_for(test) or self.devices[0])

    def revisions_in(self, module: str, chosen: Device) -> list[Device]:
        """Every revision that one of a file's tests may need the file to be imported on."""
        folders = sorted((self.folder / golden_folder(module)).parent.glob("*"))
        return list(dict.fromkeys([*(self._at_revision(chosen, f) for f in folders), chosen]))

    def _folder_of(self, test: pytest.Item) -> Path:
        return self.folder / golden_folder(id_of(test))

    def _file_in(self, folder: Path, chosen: Device) -> Path:
        return folder / file_name(chosen, folder, self.folder.parent)

    def _at_revision(self, chosen: Device, folder: Path) -> Device:
        return chosen if self._updates else self._replays.of(chosen, self._file_in(folder, chosen))


def chosen_for(test: Any) -> Device | None:
    """The test's device, as the user named it."""
    if module := test.getparent(ModuleOnDevice):
        return module.chosen
    parameter = test.callspec.params.get("simamp_device") if hasattr(test, "callspec") else None
    return parameter or test.stash.get(_CHOSEN, None)


def id_of(test: Any) -> str:
    """The node id, without the device."""
    if (module := test.getparent(ModuleOnDevice)) is not None:
        return module.nodeid.partition("::")[0] + test.nodeid.removeprefix(module.nodeid)
    if isinstance(test, MethodOnDevice):
        return test.nodeid.rpartition("[")[0]
    if not hasattr(test, "callspec") or not (device := test.callspec.params.get("simamp_device")):
        return test.nodeid
    if test.nodeid.endswith(f"[{device.label}]") and len(test.callspec.params) == 1:
        return test.nodeid.removesuffix(f"[{device.label}]")
    before, _, after = test.nodeid.rpartition(f"-{device.label}")
    return before + after


def put_ours_first(names: list[str], definitions: Mapping[str, Any]) -> None:
    """First among the test's own fixtures, so that the others run on its Machine."""
    ours = ["simamp_device", *(["simamp_golden"] if "simamp_golden" in names else [])]
    wide = [n for n in names if n in definitions and definitions[n][-1].scope != "function"]
    names[:] = dict.fromkeys([*wide, *ours, *names])
