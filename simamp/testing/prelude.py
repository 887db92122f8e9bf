"""What importing a test file ran, with which the recordings of its tests begin."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from msgspec import structs

from simamp.engine.machine import Machine
from simamp.engine.odometer import ODOMETER
from simamp.errors import InputError
from simamp.golden.capture import Capture
from simamp.golden.coverage import EVERYTHING
from simamp.golden.store import new_header


class Prelude:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._recording: Path | None = None
        self._problem = ""

    @contextmanager
    def of(self, machine: Machine) -> Iterator[None]:
        """Record the block in enough detail for any test. A refusal waits until one is recorded."""
        header = new_header(machine.device, self._config.rootpath, seed=0)
        # With no device named, the lines count as the including test's own.
        header = structs.replace(
            header, device="", covers=EVERYTHING, tensors=True, input_dtypes=True
        )
        reading = ODOMETER.recordable
        with Capture(machine, header) as capture:
            yield
            if ODOMETER.recordable != reading:
                self._keep(capture)

    def _keep(self, capture: Capture) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="simamp-")
        self._config.add_cleanup(scratch.cleanup)
        self._recording = Path(scratch.name, "import.jsonl")
        try:
            capture.finish(self._recording, may_be_empty=True)
        except InputError as error:
            self._problem = f"While the test's file was imported, {error}"

    def begin(self, capture: Capture) -> None:
        if self._problem:
            raise InputError(self._problem)
        if self._recording is not None:
            capture.include(self._recording)
