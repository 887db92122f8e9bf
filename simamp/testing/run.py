"""Running tests on devices: the part of the plugin that lives wherever tests run."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from msgspec import structs

from simamp.device import Device
from simamp.engine.machine import Machine, current_machine
from simamp.errors import InputError
from simamp.golden.capture import Capture
from simamp.golden.store import new_header, switches_in
from simamp.testing.cases import Cases, chosen_for, id_of, put_ours_first
from simamp.testing.devices import DeviceName, passes_markers
from simamp.testing.fixtures import WideFixtures
from simamp.testing.golden import HELD_BYTES, Golden
from simamp.testing.imports import Import, Reimports
from simamp.testing.internals import used_definitions
from simamp.testing.paddle_mode import ModuleOnDevice, PaddleMode, is_paddle_mode
from simamp.testing.results import Facts, Results
from simamp.testing.scripts import replayed
from simamp.testing.snapshots import Snapshot
from simamp.testing.unused import Claim
from simamp.testing.verdicts import Recorded

Node = pytest.Item | pytest.Collector

_ASKS_FOR_GOLDEN = pytest.StashKey[bool]()
_CAPTURE = pytest.StashKey[Capture]()
_GOLDEN = pytest.StashKey[Golden]()
#: For the test's next report.
_FACTS = pytest.StashKey[Facts]()


class Run:
    def __init__(self, config: pytest.Config) -> None:
        option = config.option
        given = option.simamp_golden and config.invocation_params.dir / option.simamp_golden
        self._folder = given or config.rootpath / config.getini("simamp_golden")
        self._config, self.cases = config, Cases(config, self._folder)
        self.results = Results(config, self.cases)
        # A worker on another machine may have stale golden files, or none.
        controller = getattr(config, "workerinput", {}).get(
            "simamp_controller", str(config.rootpath)
        )
        self._sees_goldens = controller == str(config.rootpath)
        self._wide, self._reimports = WideFixtures(), Reimports()
        #: The test that is running, and what must last until it has been torn down.
        self._test: pytest.Item | None = None
        self._during_test = ExitStack()
        config.pluginmanager.register(self, "simamp-run")
        if is_paddle_mode(option):
            paddle_mode = PaddleMode(self.cases.devices, self.cases.revisions_in)
            config.pluginmanager.register(paddle_mode, "simamp-paddle")

    # Collecting.

    def placed(
        self, nodes: list[Node], asked_by: Callable[[pytest.Function], set[str]], tainted: set[str]
    ) -> list[Node]:
        """A collector's findings, with each test on its devices and from the right import."""
        placed: list[Node] = []
        for node in nodes:
            if not isinstance(node, pytest.Function):
                placed.append(node)
                continue
            asked = asked_by(node)
            for case in self.cases.on_each_device(node) if asked else [node]:
                case.stash[_ASKS_FOR_GOLDEN] = "simamp_golden" in asked
                placed += self._from_its_import(case, tainted)
        return placed

    def _from_its_import(self, test: pytest.Function, tainted: set[str]) -> list[pytest.Item]:
        if (device := self.cases.device_of(test)) is None:
            return [test]
        if module := test.getparent(ModuleOnDevice):
            # Of a file that was imported on several revisions, each test is kept on its own.
            return [test] if module.snapshot.device is device else []
        # pytest has dropped the device's fixture from the tests that do not name it.
        put_ours_first(test.fixturenames, used_definitions(test))
        if self._is_recorded_whole(test):
            return [self._reimports.twin_of(test, device, tainted)]
        return [test]

    def _is_recorded_whole(self, test: pytest.Item) -> bool:
        """The first release's files hold neither imports nor wide fixtures, and state no cover."""
        return test.stash.get(_ASKS_FOR_GOLDEN, False) and bool(self.cases.coverage_of(test).covers)

    # Setting up.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        with self._during_test as stack:
            self._test = item
            if module := item.getparent(ModuleOnDevice):  # For skip conditions and tear-downs.
                stack.enter_context(module.snapshot.resumed())
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        device, is_recorded = self.cases.device_of(item), self._is_recorded_whole(item)
        if device and not passes_markers(device, item.iter_markers("simamp_devices")):
            pytest.skip(f"{device.label} does not pass simamp_devices")
        if isinstance(item, pytest.Function):
            self._wide.renew(item, self._for_wide_fixtures(item), is_recorded=is_recorded)
        if device and is_recorded:
            # The test's own Machine may start from what its fixtures leave, so it joins later.
            capture = self._during_test.enter_context(self._capturing(item, Machine(device)))
            if module := item.getparent(Import):
                with _failing():
                    module.prelude.begin(capture)

    def _for_wide_fixtures(self, test: pytest.Item) -> Device | None:
        """The test's own device, except that the first release's files rest on the first one."""
        is_old = test.stash.get(_ASKS_FOR_GOLDEN, False) and not self._is_recorded_whole(test)
        if is_old and not test.getparent(ModuleOnDevice):
            return self.cases.first_device_of(test)
        return self.cases.device_of(test)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[object], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        if (test := self._test) is None or fixturedef.scope == "function":
            return (yield)
        with ExitStack() as stack:
            device = self._for_wide_fixtures(test)
            stack.enter_context(self._wide.setting_up(fixturedef, request, test, device))
            if _CAPTURE in test.stash and self._is_recorded_whole(test):
                stack.enter_context(test.stash[_CAPTURE].listening_to(current_machine()))
            return (yield)

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[object]) -> None:
        self._wide.forget(fixturedef)

    @contextmanager
    def machine_for(self, test: pytest.Function) -> Iterator[DeviceName]:
        if test.getparent(ModuleOnDevice):
            snapshot = self._wide.after(test, test.fixturenames)
        else:
            snapshot = Snapshot(self.cases.device_of(test) or self.cases.devices[0])
        with snapshot.resumed() as machine, ExitStack() as stack:
            if _CAPTURE in test.stash:
                stack.enter_context(test.stash[_CAPTURE].listening_to(machine))
            yield DeviceName.of(snapshot.device)

    @contextmanager
    def golden_for(self, test: pytest.Function) -> Iterator[Golden]:
        if not chosen_for(test):
            if len(self.cases.devices) > 1:
                pytest.fail(
                    f"{test.nodeid} asks for simamp_golden too late to run on each device. Name "
                    'it as an argument, or in @pytest.mark.usefixtures("simamp_golden").',
                    pytrace=False,
                )
            self.cases.adopt(test)
        file = self.cases.file_of(test).relative_to(self._folder).as_posix()
        with ExitStack() as stack:
            if _CAPTURE not in test.stash:
                stack.enter_context(self._capturing(test, current_machine()))
            test.stash[_ASKS_FOR_GOLDEN] = True
            test.stash[_GOLDEN] = Golden(test.stash[_CAPTURE], file, partial(self._replay, test))
            stack.callback(test.stash.__delitem__, _GOLDEN)
            yield test.stash[_GOLDEN]

    @contextmanager
    def _capturing(self, test: pytest.Item, machine: Machine) -> Iterator[Capture]:
        switches, coverage = switches_in(os.environ), self.cases.coverage_of(test)
        header = new_header(
            machine.device, self._folder.parent, test=id_of(test), seed=0, switches=switches
        )
        header = structs.replace(header, input_dtypes=True, **coverage._asdict())
        with Capture(machine, header) as capture:
            capture.hold_tensors(HELD_BYTES)
            test.stash[_CAPTURE] = capture
            try:
                yield capture
            finally:
                if test.stash.get(_CAPTURE, None) is capture:  # A plugin may have run it again.
                    del test.stash[_CAPTURE]

    def _replay(self, test: pytest.Item, script: Path) -> list[Recorded]:
        if not self._sees_goldens:
            self._facts(test).scripts.append(os.path.relpath(script, self._config.rootpath))
            return []
        with _failing():
            return list(replayed(script, chosen_for(test) or self.cases.devices[0], self._folder))

    # Judging.

    def judge(self, test: pytest.Item) -> None:
        if getattr(test, "_excinfo", None) or not chosen_for(test):
            return  # unittest keeps a failure or a skip there, and raises nothing.
        with _failing():
            current_machine().finish()
            if _GOLDEN not in test.stash:
                return
            submission, facts = test.stash[_GOLDEN]._submission(), self._facts(test)
            facts.files = [r.file for r in (submission.own, *submission.scripts) if r]
            if self._sees_goldens:
                submission.check_scripts(self._folder)
                submission.scripts = []
            if self._config.option.simamp_update or not self._sees_goldens:
                facts.submission = submission
                submission.require_ownership(self._folder)
            else:
                submission.check_own(self._folder)

    def _facts(self, test: pytest.Item) -> Facts:
        device = self.cases.device_of(test) or self.cases.devices[0]
        claim = Claim(id_of(test), device.name, test.stash.get(_ASKS_FOR_GOLDEN, False))
        return test.stash.setdefault(_FACTS, Facts(claim, device.label))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if chosen_for(item):
            facts = self._facts(item)
            # A subtest's report comes before there is anything to hand in.
            if facts.submission or not facts.scripts or report.when == "teardown":
                del item.stash[_FACTS]
            facts.attach(report)
        return report


@contextmanager
def _failing() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
