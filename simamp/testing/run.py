"""Running tests on devices: the part of the plugin that lives wherever tests run."""

import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest

from simamp.device import Device
from simamp.engine.machine import current_machine
from simamp.errors import InputError
from simamp.golden.format import Header
from simamp.golden.store import file_name, new_header, switches_in
from simamp.testing.devices import DeviceName, Replays, as_marked, chosen_devices, passes_markers
from simamp.testing.golden import Golden, Recorded, Target, is_scripts, why_different, why_not_owner
from simamp.testing.names import golden_folder
from simamp.testing.paddle_mode import ModuleOnDevice, PaddleMode, is_paddle_mode
from simamp.testing.results import Results
from simamp.testing.snapshots import Snapshot

_DEVICE = pytest.StashKey[Device | None]()
_GOLDEN = pytest.StashKey[Golden]()
_RECORDED = pytest.StashKey[Recorded]()


class Run:
    def __init__(self, config: pytest.Config) -> None:
        option = config.option
        self._config, self._devices = config, chosen_devices(config)
        given = option.simamp_golden and config.invocation_params.dir / option.simamp_golden
        self._folder = given or config.rootpath / config.getini("simamp_golden")
        self.results = Results(config, self._folder)
        # A worker on another machine may have stale golden files, or none.
        controller = getattr(config, "workerinput", {}).get(
            "simamp_controller", str(config.rootpath)
        )
        self._sees_goldens = controller == str(config.rootpath)
        self._item: Any = None
        self._replays = Replays()
        #: What each fixture of a wider scope than one test left behind, and the request for it.
        self._wide: dict[Any, tuple[Snapshot, Any]] = {}
        config.pluginmanager.register(self, "simamp-run")
        if is_paddle_mode(option):
            config.pluginmanager.register(
                PaddleMode(self._devices, self._revisions_in), "simamp-paddle"
            )

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        names, definitions = metafunc.fixturenames, metafunc._arg2fixturedefs
        if "simamp_device" not in names:
            definitions["simamp_device"] = (
                metafunc.definition.session._fixturemanager.getfixturedefs(  # type: ignore[assignment]
                    "simamp_device", metafunc.definition
                )
            )
        _put_ours_first(names, definitions)
        if metafunc.definition.getparent(ModuleOnDevice):
            return
        try:
            markers = list(metafunc.definition.iter_markers("simamp_devices"))
            devices = [
                pytest.param(device, id=device.label)
                for chosen in self._devices
                for device in as_marked(chosen, markers)
                if passes_markers(device, markers)
            ]
        except InputError as error:
            message = f"simamp: {metafunc.definition.nodeid}: {error}"
            raise pytest.fail.Exception(message, pytrace=False) from None
        skip = pytest.mark.skip(reason="none of the chosen devices passes simamp_devices")
        unmatched = pytest.param(self._devices[0], id=self._devices[0].label, marks=skip)
        metafunc.parametrize("simamp_device", devices or [unmatched], indirect=True)

    def _device_of(self, item: Any) -> Device | None:
        """What the test runs on: the chosen device, at the revision of the test's golden file."""
        if _DEVICE not in item.stash:
            chosen = _chosen_for(item)
            item.stash[_DEVICE] = chosen and self._for_test(chosen, item)
        return item.stash[_DEVICE]

    def _for_test(self, chosen: Device, item: Any) -> Device:
        return self._for_folder(chosen, self._folder / golden_folder(self._test_id(item)))

    def _for_folder(self, chosen: Device, folder: Path) -> Device:
        if self._config.option.simamp_update:
            return chosen
        return self._replays.of(chosen, folder / self._file_name(chosen, folder))

    def _file_name(self, device: Device, folder: Path) -> str:
        return file_name(device, folder, self._folder.parent)

    def _revisions_in(self, module: str, chosen: Device) -> list[Device]:
        """Every revision that one of a file's tests may need the file to be imported on."""
        folders = sorted((self._folder / golden_folder(module)).parent.glob("*"))
        return list(dict.fromkeys([*(self._for_folder(chosen, f) for f in folders), chosen]))

    def _for_wide_fixtures(self, item: Any) -> Device:
        """Without --simamp-paddle, the first device runs them for all."""
        if module := item.getparent(ModuleOnDevice):
            return module.snapshot.device
        return self._for_test(self._devices[0], item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Of a file that was imported on several revisions, each test is kept on its own."""
        items[:] = [
            item
            for item in items
            if (module := item.getparent(ModuleOnDevice)) is None
            or module.snapshot.device is self._device_of(item)
        ]
        # pytest has dropped the device's fixture from the tests that have only the marker.
        for item in items:
            if not isinstance(item, pytest.Function) or "simamp_device" in item.fixturenames:
                continue
            if _chosen_for(item):
                _put_ours_first(item.fixturenames, item._fixtureinfo.name2fixturedefs)

    def _test_id(self, item: Any) -> str:
        """The node id, without the device."""
        if (module := item.getparent(ModuleOnDevice)) is not None:
            return module.nodeid.partition("::")[0] + item.nodeid.removeprefix(module.nodeid)
        if (device := _chosen_for(item)) is None:
            return item.nodeid
        if item.nodeid.endswith(f"[{device.label}]") and len(item.callspec.params) == 1:
            return item.nodeid.removesuffix(f"[{device.label}]")
        before, _, after = item.nodeid.rpartition(f"-{device.label}")
        return before + after

    def _snapshot_after(self, item: Any, fixtures: list[str]) -> Snapshot:
        """As the last of these fixtures left it, or else the module's import."""
        module = item.getparent(ModuleOnDevice)
        if module is None:
            return Snapshot(self._device_of(item) or self._devices[0])
        for name in reversed(fixtures):
            for definition in item._fixtureinfo.name2fixturedefs.get(name, ())[-1:]:
                if definition in self._wide and definition.scope in ("module", "class"):
                    return self._wide[definition][0]
        return module.snapshot

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        with ExitStack() as stack:
            self._item = item if self._device_of(item) else None
            if module := item.getparent(ModuleOnDevice):  # For skip conditions and tear-downs.
                stack.enter_context(module.snapshot.resumed())
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if (device := self._device_of(item)) is None:
            return
        if not passes_markers(device, item.iter_markers("simamp_devices")):
            pytest.skip(f"{device.label} does not pass simamp_devices")
        for definition, (snapshot, request) in list(self._wide.items()):
            if snapshot.device is not self._for_wide_fixtures(item) and definition in self._wide:
                definition.finish(request)  # What it computed belongs to another device.

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, Any]:
        """A wide fixture gets a Machine of its own, whichever test happens to ask for it first."""
        item = self._item
        if item is None or fixturedef.scope == "function":
            return (yield)
        in_paddle_mode = item.getparent(ModuleOnDevice) is not None
        automatic = list(item.session._fixturemanager._getautousenames(item))
        if in_paddle_mode and fixturedef.scope in ("module", "class"):
            start = self._snapshot_after(
                item, [n for n in item.fixturenames if n in (*automatic, *fixturedef.argnames)]
            )
        else:
            start = Snapshot(self._for_wide_fixtures(item))
        left, events = Snapshot(start.device), []  # type: ignore[var-annotated]
        with (
            start.resumed(into=left) as machine,
            machine.listening(lambda event: events.append(None)),
            ExitStack() as stack,
        ):
            if (
                fixturedef.argname not in automatic
                or fixturedef.scope not in ("module", "class")
                or not in_paddle_mode
            ):
                stack.enter_context(_own_names(fixturedef.argname))
            result = yield
        if events or (in_paddle_mode and fixturedef.scope in ("module", "class")):
            self._wide[fixturedef] = left, request
        return result

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self._wide.pop(fixturedef, None)

    @contextmanager
    def machine_for(self, request: pytest.FixtureRequest) -> Iterator[DeviceName]:
        snapshot = self._snapshot_after(request.node, request.node.fixturenames)
        with snapshot.resumed():
            yield DeviceName.of(snapshot.device)

    @contextmanager
    def golden_for(self, item: pytest.Item) -> Iterator[Golden]:
        machine, test = current_machine(), self._test_id(item)
        chosen = _chosen_for(item) or machine.device

        def header_on(device: Device) -> Header:
            root, switches = self._folder.parent, switches_in(os.environ)
            return new_header(device, root, test=test, seed=0, switches=switches)

        def file_in(folder: str) -> str:
            return f"{folder}/{self._file_name(chosen, self._folder / folder)}"

        def for_script(folder: str) -> Target:
            device = self._replays.of(chosen, self._folder / file_in(folder))
            return Target(device, header_on(device), file_in(folder))

        own = Target(machine.device, header_on(machine.device), file_in(golden_folder(test)))
        golden = item.stash[_GOLDEN] = Golden(own, for_script)
        try:
            with machine.listening(golden._listen):
                yield golden
        finally:
            del item.stash[_GOLDEN]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Judge here, and not in the fixture's tear-down, so that a mismatch is a plain failure."""
        yield
        if getattr(item, "_excinfo", None) or not (self._device_of(item) or _GOLDEN in item.stash):
            return  # unittest keeps a failure or a skip there, and raises nothing.
        try:
            current_machine().finish()
            problem = self._judge(item) if _GOLDEN in item.stash else None
        except InputError as error:
            problem = str(error)
        if problem:
            pytest.fail(problem, pytrace=False)

    def _judge(self, item: pytest.Item) -> str | None:
        recorded, test = item.stash[_GOLDEN]._finish(), self._test_id(item)
        updates = self._config.option.simamp_update and not is_scripts(recorded)
        if updates or not self._sees_goldens:
            item.stash[_RECORDED] = recorded
            return why_not_owner(recorded, self._folder, test)
        return why_different(recorded, self._folder, test)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report, device = (yield), self._device_of(item)
        if device is not None or _GOLDEN in item.stash:
            uses_golden = _GOLDEN in item.stash or "simamp_golden" in getattr(
                item, "fixturenames", ()
            )
            report.simamp = {
                "device": (device or self._devices[0]).label,
                "test": self._test_id(item),
                "golden": uses_golden,
            }
            if _RECORDED in item.stash:
                report.simamp["recorded"] = tuple(item.stash[_RECORDED])
                del item.stash[_RECORDED]
        return report


def _put_ours_first(names: list[str], definitions: Mapping[str, Any]) -> None:
    """First among the test's own fixtures, so that the others run on its Machine."""
    ours = ["simamp_device", *(["simamp_golden"] if "simamp_golden" in names else [])]
    wide = [n for n in names if n in definitions and definitions[n][-1].scope != "function"]
    names[:] = dict.fromkeys([*wide, *ours, *names])


def _chosen_for(item: Any) -> Device | None:
    if module := item.getparent(ModuleOnDevice):
        return module.chosen
    return item.callspec.params.get("simamp_device") if hasattr(item, "callspec") else None


def _own_names(fixture: str) -> Any:
    """Keep the names of a fixture's parameters apart from those of the tests that use it."""
    from simamp.paddle.base import unique_name

    return unique_name.guard(f"{fixture}_")
