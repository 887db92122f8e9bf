"""`--simamp-paddle`: importing each test file once for each device, with simamp as its paddle."""

import sys
from argparse import Namespace
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from simamp.device import Device
from simamp.loading.alias import paddle_alias
from simamp.loading.finder import borrowing
from simamp.loading.source import choose
from simamp.testing.snapshots import Snapshot


def is_paddle_mode(options: Namespace) -> bool:
    return bool(options.simamp_paddle or options.simamp_prefer_source or options.simamp_amp_source)


def use_source(stack: ExitStack, options: Namespace) -> None:
    source = choose(
        options.simamp_paddle_source, options.simamp_prefer_source, options.simamp_amp_source
    )
    stack.enter_context(paddle_alias(source) if is_paddle_mode(options) else borrowing(source))


class ModuleOnDevice(pytest.Module):
    """A test file, and the project's modules that it imports, as one device sees them."""

    #: As the user named it. The snapshot may hold an earlier revision.
    chosen: Device
    snapshot: Snapshot
    _imported: dict[str, ModuleType]

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        known = set(sys.modules)
        try:
            with self.snapshot.resumed(into=self.snapshot):
                return list(super().collect())
        finally:
            # Skip guards have run in these, so the next device must import them again.
            new = [
                name for name in sys.modules.keys() - known if self._is_projects(sys.modules[name])
            ]
            self._imported = {name: sys.modules.pop(name) for name in new}

    def setup(self) -> None:
        sys.modules.update(self._imported)

    def teardown(self) -> None:
        for name in self._imported:
            sys.modules.pop(name, None)

    def _is_projects(self, module: ModuleType) -> bool:
        file = Path(vars(module).get("__file__") or "/")
        is_library = (
            "site-packages" in file.parts
            or vars(module).get("__name__", "").split(".")[0] == "simamp"
        )
        is_near = file.is_relative_to(self.config.rootpath) or file.is_relative_to(self.path.parent)
        return file == self.path or (file.suffix == ".py" and is_near and not is_library)


class PaddleMode:
    def __init__(
        self, devices: list[Device], revisions_in: Callable[[str, Device], list[Device]]
    ) -> None:
        self._devices, self._revisions_in = devices, revisions_in

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, parent: pytest.Collector
    ) -> Generator[None, list[Any], list[Any]]:
        found = yield
        return [
            collector
            for node in found
            for collector in (
                self._on_each_device(node, parent) if type(node) is pytest.Module else [node]
            )
        ]

    def _on_each_device(
        self, module: pytest.Module, parent: pytest.Collector
    ) -> list[ModuleOnDevice]:
        copies = []
        for chosen in self._devices:
            nodeid = f"{module.nodeid}::{chosen.label}" if len(self._devices) > 1 else module.nodeid
            for device in self._revisions_in(module.nodeid, chosen):
                copy = ModuleOnDevice.from_parent(parent, path=module.path, nodeid=nodeid)
                copy.chosen, copy.snapshot = chosen, Snapshot(device)
                copy.extra_keyword_matches.add(chosen.name)
                copies.append(copy)
        return copies

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        """A class is collected after its module, and its parameters may ask about the device."""
        module = collector.getparent(ModuleOnDevice)
        if module is None or module is collector:
            return (yield)
        with module.snapshot.resumed():
            return (yield)

    @pytest.fixture(autouse=True)
    def _simamp_machine(self, simamp_device: str) -> None:
        """Gives every test a Machine."""
