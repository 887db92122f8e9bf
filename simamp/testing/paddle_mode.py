"""`--simamp-paddle`: importing each test file once for each device, with simamp as its paddle."""

from argparse import Namespace
from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import Any

import pytest

from simamp.device import Device
from simamp.loading.alias import paddle_alias
from simamp.loading.finder import borrowing
from simamp.loading.source import choose
from simamp.testing.ids import Argument
from simamp.testing.imports import Import
from simamp.testing.snapshots import Snapshot


def is_paddle_mode(options: Namespace) -> bool:
    return bool(options.simamp_paddle or options.simamp_prefer_source or options.simamp_amp_source)


def use_source(stack: ExitStack, options: Namespace) -> None:
    source = choose(
        options.simamp_paddle_source, options.simamp_prefer_source, options.simamp_amp_source
    )
    stack.enter_context(paddle_alias(source) if is_paddle_mode(options) else borrowing(source))


class ModuleOnDevice(Import):
    """Its tests all run on one device, and start from what the import left."""

    #: As the user named it. The snapshot may hold an earlier revision.
    chosen: Device


class PaddleMode:
    def __init__(
        self, devices: list[Device], revisions_in: Callable[[str, Device], list[Device]]
    ) -> None:
        self._devices, self._revisions_in = devices, revisions_in
        self._arguments: list[Argument] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        """pytest cannot find the device in an id, so it looks on all, and we narrow that."""
        labels = [device.label for device in self._devices]
        self._arguments = [Argument.of(text, labels) for text in session.config.args]
        session.config.args = list(dict.fromkeys(a.without_device for a in self._arguments))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        if any(argument.device for argument in self._arguments):
            others = [item for item in items if not self._is_selected(item)]
            items[:] = filter(self._is_selected, items)
            config.hook.pytest_deselected(items=others)

    def _is_selected(self, test: pytest.Item) -> bool:
        if (module := test.getparent(ModuleOnDevice)) is None:
            return True
        names = test.nodeid.removeprefix(f"{module.nodeid}::")
        return any(a.selects(test, module.chosen.label, names) for a in self._arguments)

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
