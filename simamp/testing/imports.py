"""Importing a test file on a Machine of its own, whatever was imported before it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import pytest

from simamp.device import Device
from simamp.engine.odometer import ODOMETER
from simamp.testing.prelude import Prelude
from simamp.testing.snapshots import Snapshot


class Import(pytest.Module):
    """A test file, and the project's modules that it imports, as one device sees them."""

    snapshot: Snapshot
    prelude: Prelude
    _imported: dict[str, ModuleType]
    _hidden: dict[str, ModuleType]

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        known, self.prelude = set(sys.modules), Prelude(self.config)
        try:
            with self.snapshot.resumed(into=self.snapshot) as machine, self.prelude.of(machine):
                return list(super().collect())
        finally:
            # Skip guards have run in these, so the next device must import them again.
            self._imported = _take_out(self._projects(sys.modules.keys() - known))

    def setup(self) -> None:
        self._hidden = _take_out(self._imported)
        _put_in(self._imported)

    def teardown(self) -> None:
        _take_out(self._imported)
        _put_in(self._hidden)

    @contextmanager
    def hiding(self, names: Iterable[str]) -> Iterator[None]:
        hidden = _take_out(self._projects(names))
        try:
            yield
        finally:
            _put_in(hidden)

    def _projects(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self._is_projects(sys.modules.get(name))]

    def _is_projects(self, module: ModuleType | None) -> bool:
        facts = getattr(module, "__dict__", {})
        file = Path(facts.get("__file__") or "/")
        is_library = (
            "site-packages" in file.parts or facts.get("__name__", "").split(".")[0] == "simamp"
        )
        is_near = file.is_relative_to(self.config.rootpath) or file.is_relative_to(self.path.parent)
        return file == self.path or (file.suffix == ".py" and is_near and not is_library)


class Reimports:
    """Without --simamp-paddle, pytest imports every file on the process's one Machine.

    If that made tensors, they depend on the files before, and belong to no chosen device. So the
    tests that are recorded come from another import of the file, one for each device.
    """

    def __init__(self) -> None:
        #: The tests by node id, or None where the import made no tensors after all.
        self._tests: dict[tuple[Path, Device], dict[str, pytest.Item] | None] = {}

    def twin_of(self, test: pytest.Item, device: Device, tainted: set[str]) -> pytest.Item:
        module = test.getparent(pytest.Module)
        if type(module) is not pytest.Module or not tainted:
            return test
        if (module.path, device) not in self._tests:
            self._tests[module.path, device] = _imported_again(module, device, tainted)
        if (twins := self._tests[module.path, device]) is None:
            return test
        if test.nodeid not in twins:
            reason = f"its file does not define it when imported on {device.label}"
            test.add_marker(pytest.mark.skip(reason=reason))
        return twins.get(test.nodeid, test)


def _imported_again(
    module: pytest.Module, device: Device, tainted: set[str]
) -> dict[str, pytest.Item] | None:
    copy, reading = Import.from_parent(module.parent, path=module.path), ODOMETER.reading
    copy.snapshot = Snapshot(device)
    with copy.hiding([*tainted, module.obj.__name__]):
        tests = {test.nodeid: test for test in _tests_in(copy)}
    return tests if ODOMETER.reading != reading else None


def _tests_in(collector: pytest.Collector) -> Iterator[pytest.Item]:
    report = collector.ihook.pytest_make_collect_report(collector=collector)
    if report.failed:
        raise pytest.fail.Exception(str(report.longrepr), pytrace=False)
    for node in report.result:
        yield from [node] if isinstance(node, pytest.Item) else _tests_in(node)


def _take_out(names: Iterable[str]) -> dict[str, ModuleType]:
    """Out of its package too, where `from package import module` would find it."""
    modules = {name: sys.modules.pop(name) for name in list(names) if name in sys.modules}
    for name, module in modules.items():
        package, _, last = name.rpartition(".")
        members = getattr(sys.modules.get(package), "__dict__", {})
        if members.get(last) is module:
            del members[last]
    return modules


def _put_in(modules: dict[str, ModuleType]) -> None:
    sys.modules.update(modules)
    for name, module in modules.items():
        package, _, last = name.rpartition(".")
        getattr(sys.modules.get(package), "__dict__", {}).setdefault(last, module)
