"""`simamp run --evidence`: how much of a run is known to be what the card computes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from simamp.arithmetic.formats import FLOAT16, FLOAT64, FLOATS, HALVES, DType
from simamp.device import Device
from simamp.device.evidence import GRADES, Grade, weakest
from simamp.engine.events import Event, OpEvent
from simamp.engine.machine import Machine, current_machine, watching_switches
from simamp.engine.op import Gradient
from simamp.ops.creation import Cast


class Call(NamedTuple):
    """Calls of one op that have the same shapes and rest on the same rules."""

    grade: Grade
    op: str
    #: The dtype and the inputs' shapes.
    operands: str
    #: Those of its rules that have no better grade.
    rules: str


@contextmanager
def tallying(path: Path) -> Iterator[None]:
    """Count the calls on every Machine that comes into force, even if the block then fails."""
    calls: Counter[Call] = Counter()

    def count(event: Event) -> None:
        if isinstance(event, OpEvent):
            calls[_call(event)] += 1

    def listen(machine: Machine) -> None:
        if count not in machine.listeners:
            machine.listeners.append(count)

    listen(current_machine())
    try:
        with watching_switches(listen):
            yield
    finally:
        path.write_bytes(msgspec.json.encode(list(calls.items())))


def read_tallies(paths: Iterable[Path]) -> Counter[Call]:
    kind = list[tuple[Call, int]]
    return sum(
        (Counter(dict(msgspec.json.decode(p.read_bytes(), type=kind))) for p in paths), Counter()
    )


def report(calls: Counter[Call]) -> Iterator[str]:
    """What is less than measured, the weakest and commonest last, and then the shares."""
    if not calls:
        yield "evidence: no op ran."
        return
    if published := sorted({call.op for call in calls if call.grade == "published"}):
        yield f"published: {', '.join(published)}"
    for call, count in sorted(calls.items(), key=lambda c: (GRADES.index(c[0].grade), c[1], c[0])):
        if call.grade in ("guessed", "assumed"):
            yield f"{call.grade}: {count} x {call.op} {call.operands}: {call.rules}"
    counts = {g: sum(n for call, n in calls.items() if call.grade == g) for g in GRADES}
    shares = ", ".join(f"{n / calls.total():.1%} {grade}" for grade, n in counts.items())
    yield f"evidence for {calls.total()} ops: {shares}."


def _call(event: OpEvent) -> Call:
    op = event.op
    inputs = event.inputs
    if isinstance(op, Gradient):  # Known by the shapes of its forward call.
        inputs = inputs[op.dy_count : op.dy_count + len(op.wanted)]
    shapes = " ".join(str(list(x.shape)) for x in inputs or event.outputs[:1] if x is not None)
    operands = f"{event.dtype.name} {shapes}"
    if isinstance(op, Cast) and op.dtype in HALVES and op.dtype != event.dtype:
        return Call(_grade_of_cast(event.device, op.dtype), op.label, operands, "how it rounds")
    if _rounds_nothing(event):
        return Call("published", op.label, operands, "")
    if event.dtype == FLOAT64 and event.inputs:
        return Call("assumed", op.label, operands, "float64 is left to numpy")
    grade = weakest(*(ground.grade for ground in event.grounds))
    rules = "; ".join(sorted(ground.rule for ground in event.grounds if ground.grade == grade))
    return Call(grade, op.label, operands, rules)


def _grade_of_cast(device: Device, half: DType) -> Grade:
    """Paddle's source shows only the casts of CPUs and GPUs, which round to nearest."""
    functions = device.hardware.functions
    rounding = functions.float16_casts if half == FLOAT16 else functions.bfloat16_casts
    if rounding == "nearest" and device.paddle.place.type in ("cpu", "gpu"):
        return "published"
    return functions.evidence


def _rounds_nothing(event: OpEvent) -> bool:
    """Moving elements and computing on integers can be done in one way only."""
    op, arrays = event.op, (*event.inputs, *event.outputs)
    if isinstance(op, Gradient):
        return op.of.is_view
    on_integers = bool(event.inputs) and all(x is None or x.dtype not in FLOATS for x in arrays)
    return op.moves_data or on_integers
