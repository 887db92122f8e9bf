"""Saving two ops that differ, with their inputs and results, as a script for real Paddle."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy import savez

from simamp.arithmetic.formats import BFLOAT16, FLOATS, Array, bits
from simamp.arithmetic.rounding import convert
from simamp.compare.alignment import Call
from simamp.compare.causes import main_event
from simamp.compare.measures import same_values
from simamp.compare.repro.script import script
from simamp.compare.repro.statements import statements
from simamp.engine.events import OpEvent
from simamp.engine.op import Gradient
from simamp.errors import UnsupportedError
from simamp.files import replacing

_SIDES = "first", "second"


def save_repro(calls: tuple[Call, Call], names: tuple[str, str], folder: Path) -> None:
    """The inputs and the results are saved even for an op that cannot run alone."""
    plainest = min(calls, key=lambda call: len(call.events))
    inputs = _Inputs(main_event(plainest))
    loads = [inputs.loads(side, call) for side, call in zip(_SIDES, calls, strict=True)]
    results = {
        f"{side}_y{slot}": y
        for side, call in zip(_SIDES, calls, strict=True)
        for slot, y in enumerate(call.event.outputs)
        if y is not None
    }
    _save(folder / "inputs.npz", inputs.arrays)
    _save(folder / "results.npz", results)
    try:
        bodies = [_body(call, lines) for call, lines in zip(calls, loads, strict=True)]
    except UnsupportedError as error:
        (folder / "repro.py").unlink(missing_ok=True)  # An older one would not fit the arrays.
        raise UnsupportedError(
            f"--save-repro wrote no script: {error} Its inputs and both sides' results were saved."
        ) from None
    ways = [
        (f"{call.label} in {main_event(call).dtype}, as {name} ran it", body)
        for call, name, body in zip(calls, names, bodies, strict=True)
    ]
    if bodies[0] == bodies[1]:
        ways = [(f"{plainest.label} in {main_event(plainest).dtype}", bodies[0])]
    with replacing(folder / "repro.py") as file:
        file.write(script(plainest.label, dict(zip(_SIDES, names, strict=True)), ways).encode())


class _Inputs:
    """What goes into `inputs.npz`. The main event's have plain keys, and none is stored again."""

    def __init__(self, main: OpEvent) -> None:
        self.arrays = _named(main)

    def loads(self, side: str, call: Call) -> list[list[str]]:
        """For each event, the lines that set its variables."""
        return [
            [
                f"{name} = {_handed_on(x, before) or self._load(side, step, name, x)}"
                for name, x in _named(event).items()
            ]
            for step, (event, before) in enumerate(
                zip(call.events, (None, *call.events), strict=False)
            )
        ]

    def _load(self, side: str, step: int, name: str, x: Array) -> str:
        twins = [k for k, y in self.arrays.items() if y.dtype == x.dtype and same_values(x, y)]
        key = name if name in twins else next(iter(twins), f"{side}{step or ''}_{name}")
        self.arrays.setdefault(key, x)
        return f'load("{key}")'


def _handed_on(x: Array, before: OpEvent | None) -> str | None:
    """An input that the op before made, perhaps with a cast between, comes from that op's run."""
    for slot, y in enumerate(before.outputs if before and x.dtype in FLOATS else ()):
        if y is not None and y.dtype in FLOATS and same_values(convert(y, x.dtype), x):
            return f"y[{slot}]" if y.dtype == x.dtype else f"y[{slot}].astype(paddle.{x.dtype})"
    return None


def _body(call: Call, loads: list[list[str]]) -> list[str]:
    lines = []
    for event, setting in zip(call.events, loads, strict=True):
        names = _names(event)
        lines += setting + statements(event.op, names, event.inputs, event.outputs, event.device)
    return lines


def _names(event: OpEvent) -> list[str]:
    """A gradient's last inputs, its op's results, have none: the script works them out anew."""
    op, names = event.op, [f"x{index}" for index in range(len(event.inputs))]
    if isinstance(op, Gradient):
        names = [f"dy{slot or ''}" for slot in range(op.dy_count)] + names[: len(op.wanted)]
    return ["None" if x is None else name for name, x in zip(names, event.inputs, strict=False)]


def _named(event: OpEvent) -> dict[str, Array]:
    return {name: x for name, x in zip(_names(event), event.inputs, strict=False) if x is not None}


def _save(path: Path, arrays: Mapping[str, Array]) -> None:
    stored: dict[str, Any] = {k: bits(x) if x.dtype == BFLOAT16 else x for k, x in arrays.items()}
    savez(archive := io.BytesIO(), **stored)
    with replacing(path) as file:
        file.write(archive.getvalue())
