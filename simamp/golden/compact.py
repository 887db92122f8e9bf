"""The compact form: one digest for all that a layer does before another takes over.

A layer's forward and backward parts, and its parts before and after its sublayers, have a digest
each. With one for them all, any change would reach every layer through the loss, and the first
layer would always seem to be the first that differs.
"""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import xxhash
from msgspec.structs import replace

from simamp.errors import InputError
from simamp.golden.format import Line, Stage, Value, Visit, encode, read_compact
from simamp.golden.lines import where
from simamp.golden.outcome import Outcome, as_float
from simamp.golden.report import Finding, counted
from simamp.golden.run import Run
from simamp.golden.summary import Summary
from simamp.golden.values import number

# A digest's first digits are of the ops, dtypes and shapes alone, and the rest of the values too.
_STRUCTURE_DIGITS, _VALUE_DIGITS = 4, 10


def compacted(lines: Iterable[Line]) -> Iterator[Stage | Visit]:
    outcome = Outcome()
    numbers: dict[str, int] = {}
    last_stage = None
    for (origin, step, phase, layer, notice), group in itertools.groupby(lines, _visit_key):
        stage = Stage(origin=origin, step=step, phase=phase)
        structure, everything = xxhash.xxh3_64(), xxhash.xxh3_64()
        for line in group:
            outcome.add(line)
            facts = line.subject, line.dtype, line.fell_back, [x and x.type for x in line.out]
            structure.update(encode(facts))
            everything.update(encode((facts, [x and x.digest for x in line.out])))
            if notice:
                yield replace(stage, warning=line.warning, loss_scale=line.loss_scale)
        if not notice:
            if stage != last_stage:
                yield stage
            digest = structure.hexdigest()[:_STRUCTURE_DIGITS]
            yield numbers.get(layer, layer), digest + everything.hexdigest()[:_VALUE_DIGITS]
            numbers.setdefault(layer, len(numbers))
        last_stage = stage
    outcome.finish()
    for (origin, step), losses in outcome.losses.items():
        for loss in losses:
            yield Stage(origin=origin, step=step, phase="forward", loss=number(loss, 9))
    for step in sorted(outcome.skipped):
        yield Stage(step=step, phase="scaler", skipped=True)


def _visit_key(line: Line) -> tuple[str, int, str, str, bool]:
    is_notice = bool(line.warning) or line.loss_scale is not None
    return line.origin, line.step, line.phase, line.layer, is_notice


class _VisitLine(Line, kw_only=True):
    """A compact line, in the guise of an event, so that it is compared like one."""

    stated_origin: str

    @property
    def origin(self) -> str:
        return self.stated_origin


def read_visits(path: Path) -> Iterator[tuple[int, Line]]:
    names: list[str] = []
    stage = Stage(step=0, phase="")
    for place, item in read_compact(path):
        if isinstance(item, Stage):
            stage = item
        line = _VisitLine(stated_origin=stage.origin, step=stage.step, phase=stage.phase)
        if not isinstance(item, Stage):
            layer, digest = item
            if isinstance(layer, str):
                names.append(layer)
            elif layer >= len(names):
                raise InputError(
                    f"{path}:{place}: this golden file is damaged: it has named no layer {layer}. "
                    "Restore it from version control, or record it again."
                )
            line.layer = layer if isinstance(layer, str) else names[layer]
            line.op, line.out = "layer call", (Value(digest[:_STRUCTURE_DIGITS], digest),)
        elif item.warning or item.loss_scale is not None:
            line.warning, line.loss_scale = item.warning, item.loss_scale
        else:
            continue
        yield place, line


def compact_run(path: Path) -> Run:
    run = Run(line for _, line in read_visits(path))
    for _, item in read_compact(path):
        if isinstance(item, Stage) and item.loss is not None:
            run.outcome.add_loss(item.origin, item.step, as_float(item.loss))
        elif isinstance(item, Stage) and item.skipped:
            run.outcome.skipped.add(item.step)
            run.outcome.steps.add(item.step)
    return run


def visit_change(before: Line | None, after: Line | None, change: str) -> str:
    """Reword what was said of two events. A digest tells less."""
    if before and after and before.out and after.out and where(before) == where(after):
        return "values" if change.startswith("values") else "its ops, dtypes, shapes or kernels"
    return change


def shown_visit(line: Line) -> str:
    return f"{where(line)} #{''.join(x.digest for x in line.out if x)}"


class CompactSummary(Summary):
    noun = "layer call"

    def place(self, run: Run, index: int) -> str:
        phase, layer = run.traits[index].phase, run.layers[index] or "outside any layer"
        return f"{layer}, {phase}, at step {run.steps[index]}"

    def renamed(self) -> list[int]:
        """A call with another name and other ops may well be another layer's."""
        return sorted(set(self._renamed) - set(self._retyped))

    def values(self, is_explained: bool) -> Finding:
        """Where the ops changed, a digest does not tell whether the values did."""
        if not self._retyped:
            return super().values(is_explained)
        if others := len(set(self._changed) - set(self._retyped)):
            return Finding("values", f"values changed in {counted(others, 'other call')}", others)
        return Finding("values", "the values of the other calls that both runs make are equal")

    def dtypes(self) -> list[Finding]:
        return []

    def shapes(self) -> Iterator[Finding]:
        if changed := [i for i, _, _ in self.retyped()]:
            count, first = counted(len(changed), self.noun), self.place(self.old, changed[0])
            text = f"ops, dtypes, shapes or kernels changed in {count} (first {first})"
            yield Finding("structure", text, len(changed))
