"""Running tests on devices: the part of the plugin that lives wherever tests run."""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pytest

from simamp.device import Device
from simamp.engine.machine import current_machine
from simamp.errors import InputError
from simamp.golden.store import file_name, new_header, switches_in
from simamp.testing.devices import DeviceName, chosen_devices, passes_markers
from simamp.testing.golden import Golden, Recorded, is_scripts, why_different, why_not_owner
from simamp.testing.names import golden_folder
from simamp.testing.paddle_mode import ModuleOnDevice, PaddleMode
from simamp.testing.results import Results
from simamp.testing.snapshots import Snapshot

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
        #: What each fixture of a wider scope than one test left behind, and the request for it.
        self._wide: dict[Any, tuple[Snapshot, Any]] = {}
        config.pluginmanager.register(self, "simamp-run")
        if option.simamp_paddle or option.simamp_amp_source:
            config.pluginmanager.register(PaddleMode(self._devices), "simamp-paddle")

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        names, definitions = metafunc.fixturenames, metafunc._arg2fixturedefs
        if "simamp_device" not in names:
            definitions["simamp_device"] = (
                metafunc.definition.session._fixturemanager.getfixturedefs(  # type: ignore[assignment]
                    "simamp_device", metafunc.definition
                )
            )
        # Ours come first among the test's own fixtures, so that the others run on its Machine.
        ours = ["simamp_device", *(["simamp_golden"] if "simamp_golden" in names else [])]
        wide = [
            name
            for name in names
            if name in definitions and definitions[name][-1].scope != "function"
        ]
        names[:] = dict.fromkeys([*wide, *ours, *names])
        if metafunc.definition.getparent(ModuleOnDevice):
            return
        try:
            markers = list(metafunc.definition.iter_markers("simamp_devices"))
            devices = [
                pytest.param(d, id=d.name) for d in self._devices if passes_markers(d, markers)
            ]
        except InputError as error:
            message = f"simamp: {metafunc.definition.nodeid}: {error}"
            raise pytest.fail.Exception(message, pytrace=False) from None
        skip = pytest.mark.skip(reason="none of the chosen devices passes simamp_devices")
        unmatched = pytest.param(self._devices[0], id=self._devices[0].name, marks=skip)
        metafunc.parametrize("simamp_device", devices or [unmatched], indirect=True)

    def _device_of(self, item: Any) -> Device | None:
        if module := item.getparent(ModuleOnDevice):
            return module.snapshot.device
        return item.callspec.params.get("simamp_device") if hasattr(item, "callspec") else None

    def _test_id(self, item: Any) -> str:
        """The node id, without the device."""
        if (module := item.getparent(ModuleOnDevice)) is not None:
            return module.nodeid.partition("::")[0] + item.nodeid.removeprefix(module.nodeid)
        if (device := self._device_of(item)) is None:
            return item.nodeid
        if item.nodeid.endswith(f"[{device.name}]") and len(item.callspec.params) == 1:
            return item.nodeid.removesuffix(f"[{device.name}]")
        before, _, after = item.nodeid.rpartition(f"-{device.name}")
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
            pytest.skip(f"{device.name} does not pass simamp_devices")
        for definition, (snapshot, request) in list(self._wide.items()):
            if snapshot.device is not device and definition in self._wide:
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
            start = Snapshot(self._device_of(item) if in_paddle_mode else self._devices[0])  # type: ignore[arg-type]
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
        if in_paddle_mode and (events or fixturedef.scope in ("module", "class")):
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
        header = new_header(
            machine.device, self._folder.parent, test=test, seed=0, switches=switches_in(os.environ)
        )
        golden = item.stash[_GOLDEN] = Golden(
            header, f"{golden_folder(test)}/{file_name(machine.device)}"
        )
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
                "device": (device or self._devices[0]).name,
                "test": self._test_id(item),
                "golden": uses_golden,
            }
            if _RECORDED in item.stash:
                report.simamp["recorded"] = tuple(item.stash[_RECORDED])
                del item.stash[_RECORDED]
        return report


def _own_names(fixture: str) -> Any:
    """Keep the names of a fixture's parameters apart from those of the tests that use it."""
    from simamp.paddle.base import unique_name

    return unique_name.guard(f"{fixture}_")
