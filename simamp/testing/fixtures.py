"""Fixtures that outlive a test. What one gives must not depend on who asked before."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import pytest

from simamp.device import Device
from simamp.engine.odometer import ODOMETER
from simamp.testing.internals import autouse_names, used_definitions
from simamp.testing.paddle_mode import ModuleOnDevice
from simamp.testing.snapshots import Snapshot, random_state

_WITHIN_A_FILE = ("module", "class")


class _Live(NamedTuple):
    request: pytest.FixtureRequest
    #: What it left behind. None if it was set up for a test that has no device.
    left: Snapshot | None
    made_tensors: bool
    #: Outside `unrecorded`.
    recordably: bool
    drew: bool


class WideFixtures:
    def __init__(self) -> None:
        #: By definition, in the order of their set-up.
        self._live: dict[Any, _Live] = {}

    @contextmanager
    def setting_up(
        self, definition: Any, request: pytest.FixtureRequest, test: Any, device: Device | None
    ) -> Iterator[None]:
        """Give a fixture a Machine of its own, whichever test happens to ask for it first."""
        left = Snapshot(device) if device else None
        reading, recordable = ODOMETER.reading, ODOMETER.recordable
        with ExitStack() as stack:
            if left is not None:
                self._enter_machine(stack, definition, test, left)
            generators = random_state()
            try:
                yield
            finally:  # pytest keeps a failure too, and it may be the device's.
                self._live[definition] = _Live(
                    request,
                    left,
                    made_tensors=ODOMETER.reading != reading,
                    recordably=ODOMETER.recordable != recordable,
                    drew=random_state() != generators,
                )

    def _enter_machine(self, stack: ExitStack, definition: Any, test: Any, left: Snapshot) -> None:
        from simamp.paddle.base import unique_name

        start, is_set_up_method = Snapshot(left.device), False
        if test.getparent(ModuleOnDevice) and definition.scope in _WITHIN_A_FILE:
            automatic = autouse_names(test)
            earlier = [n for n in test.fixturenames if n in (*automatic, *definition.argnames)]
            start, is_set_up_method = self.after(test, earlier), definition.argname in automatic
        stack.enter_context(start.resumed(into=left))
        if not is_set_up_method:
            # Keeps the names of its parameters apart from those of the tests that use it.
            stack.enter_context(unique_name.guard(f"{definition.argname}_"))

    def after(self, test: Any, names: list[str]) -> Snapshot:
        """Under --simamp-paddle: as the last of these fixtures left it, or else the import."""
        for name in reversed(names):
            for definition in used_definitions(test).get(name, ())[-1:]:
                live = self._live.get(definition)
                if live and live.left and definition.scope in _WITHIN_A_FILE:
                    return live.left
        return test.getparent(ModuleOnDevice).snapshot

    def renew(self, test: Any, device: Device | None, *, is_recorded: bool) -> None:
        """Tear down the fixtures that this test must not inherit, so that it sets them up again.

        A recorded test inherits no tensors: their making belongs in its recording, and an earlier
        test may have trained them.
        """
        stale: list[Any] = []
        may_look_up = "request" in test.fixturenames
        for definition, live in self._live.items():
            if definition.argname not in test.fixturenames and not may_look_up:
                continue
            is_foreign = (live.left and live.left.device) is not device
            if (
                (live.made_tensors and is_foreign)
                or (live.recordably and is_recorded)
                or (live.drew and (live.left is None) != (device is None))
                or (stale and definition.scope == "class")  # setUpClass follows setUpModule.
            ):
                stale.append(definition)
        for definition in reversed(stale):
            if definition in self._live:  # It may have gone with one that it depends on.
                definition.finish(self._live[definition].request)

    def forget(self, definition: Any) -> None:
        self._live.pop(definition, None)
