"""The `simamp_golden` fixture."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec import structs

from simamp.arithmetic.formats import BY_NAME, canonical
from simamp.engine.machine import current_machine
from simamp.engine.odometer import ODOMETER
from simamp.engine.tensor import BaseTensor
from simamp.engine.witness import unrecorded
from simamp.errors import InputError
from simamp.golden.capture import Capture
from simamp.golden.diff import EXACT, Tolerance
from simamp.golden.format import Form, validate
from simamp.loading.source import Borrowing
from simamp.testing.verdicts import Recorded, Submission

#: Results wait in memory until the test has said how to compare them, but not beyond this size.
HELD_BYTES = 64 << 20
# A test may ask for the casts form at its very end, so every op lists these until then.
_INPUT_DTYPES = re.compile(rb',"inputs":\[[^]]*]')


class Golden:
    """Records every event, unless the test narrows that with one of these methods."""

    def __init__(
        self, capture: Capture, file: str, replay: Callable[[Path], list[Recorded]]
    ) -> None:
        self._capture, self._file, self._replay = capture, file, replay
        self._form: Form = "full"
        self._tolerance = EXACT
        self._has_pins = False
        self._scripts: list[list[Recorded]] = []
        self._reading = ODOMETER.recordable

    def pin(self, name: str | None = None, tensor: object = None, /, **tensors: object) -> None:
        """Compare only pinned tensors: `pin("loss", loss)`, or `pin(loss=loss, weight=weight)`."""
        for label, value in (tensors if name is None else {name: tensor, **tensors}).items():
            array = value._array if isinstance(value, BaseTensor) else np.array(value)
            if array.dtype not in BY_NAME.values():
                raise InputError(f"simamp_golden.pin: {label} is no tensor, array or number.")
            self._capture.pin(label, canonical(array))
            self._has_pins = True

    def dtypes_only(self) -> None:
        """Compare ops, dtypes and shapes, and no values."""
        self._tolerance = Tolerance(dtypes_only=True)

    def tolerance(self, ulps: int = 0, *, rtol: float = 0.0, atol: float = 0.0) -> None:
        """Let each float move by `ulps`, or by `atol + rtol * abs(expected)`. Stores tensors."""
        checked = Tolerance(ulps=ulps, rtol=rtol, atol=atol)
        # Plain numbers, since it may have to travel from an xdist worker.
        self._tolerance = Tolerance(False, int(checked.ulps), float(rtol), float(atol))
        if self._tolerance.needs_tensors:
            self._capture.store_tensors()

    def casts_only(self) -> None:
        """Compare what AMP decided for each distinct op, and nothing else."""
        self._form = "casts"

    def compact(self) -> None:
        """Keep one digest for each layer and step."""
        self._form = "compact"

    def run_script(self, script: str | Path) -> None:
        """Replay each recording that `simamp record` made of a script on this device."""
        with unrecorded():
            self._scripts.append(self._replay(Path(script)))

    def _submission(self) -> Submission:
        if self._form != "full" and (self._has_pins or self._tolerance != EXACT):
            raise InputError(
                f"simamp_golden: the {self._form} form holds no values, so it does not go with "
                "pin, tolerance or dtypes_only."
            )
        has_own = not self._scripts or self._has_pins or ODOMETER.recordable != self._reading
        own = self._own() if has_own else None
        scripts = [recorded for replays in self._scripts for recorded in replays]
        return Submission(self._capture.header.test, own, scripts, self._form, self._tolerance)

    def _own(self) -> Recorded:
        capture, is_casts = self._capture, self._form == "casts"
        if self._tolerance.needs_tensors and not capture.store_tensors():
            raise InputError(
                "simamp_golden.tolerance came after over 64 MiB of results. Call it first, or "
                "leave the set-up out with simamp.unrecorded()."
            )
        borrowed = current_machine().state(Borrowing).version
        capture.header = structs.replace(
            capture.header, paddle_source=borrowed, input_dtypes=is_casts
        )
        with tempfile.TemporaryDirectory() as scratch:
            capture.finish(path := Path(scratch, "actual.jsonl"))
            recorded = Recorded.read(self._file, path)
        if not is_casts:
            return structs.replace(recorded, lines=_INPUT_DTYPES.sub(b"", recorded.lines))
        with recorded.on_disk("casts") as casts:
            if not validate(casts):
                raise InputError(
                    "simamp_golden.casts_only: no op ran in a forward or backward pass, so the "
                    "recording would be empty and could never fail."
                )
        return recorded
