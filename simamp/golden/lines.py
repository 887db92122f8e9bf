"""Whether two events are equal, and how to show them."""

import itertools
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from simamp.arithmetic.formats import Array
from simamp.golden.format import Line, Value, read_header
from simamp.golden.outcome import skips_step
from simamp.golden.tensors import TensorReader, tensors_path
from simamp.golden.tolerance import Tolerance
from simamp.golden.values import count_nonfinite, listed_values


class Recording:
    def __init__(self, path: Path) -> None:
        self.path, self.header = path, read_header(path)

    @cached_property
    def _tensors(self) -> TensorReader:
        return TensorReader(tensors_path(self.path))

    def array(self, value: Value) -> Array | None:
        listed = listed_values(value)
        return self._tensors.get(value.digest) if listed is None else listed


class Judge:
    def __init__(self, old: Recording, new: Recording, tolerance: Tolerance) -> None:
        self.old, self.new, self.tolerance = old, new, tolerance

    def change(self, before: Line | None, after: Line | None) -> str | None:
        """None if the events are equal."""
        if before is None or after is None:
            return f"the op sequence: the actual run {'stops here' if before else 'goes on'}"
        if before == after:
            return None
        if before.warning != after.warning:
            return "the warnings"
        if _role(before) != _role(after):
            return "the loss scale" if before.loss_scale != after.loss_scale else "the op sequence"
        if before.layer != after.layer:
            return f"the layer: {after.layer or 'none'}, not {before.layer or 'none'}"
        if before.loss_scale != after.loss_scale and not self.tolerance.dtypes_only:
            return "the loss scale"
        if before.dtype != after.dtype:
            return f"a dtype: {before.op} ran in {after.dtype}, not {before.dtype}"
        if before.fell_back != after.fell_back:
            return f"the kernel: {before.op} {'no longer ' * before.fell_back}falls back to the CPU"
        if skips_step(before) != skips_step(after):
            return f"the step is {'no longer' if skips_step(before) else 'now'} skipped"
        change = self.results_change(before, after)
        return f"the program's input: {change}" if change and before.input else change

    def results_change(self, before: Line, after: Line) -> str | None:
        for a, b in itertools.zip_longest(before.out, after.out):
            if a is None or b is None:
                if a is not b:
                    return "the op sequence: the op gives other results"
            elif a.dtype != b.dtype:
                return f"a dtype: {b.dtype}, not {a.dtype}"
            elif a.shape != b.shape:
                return f"a shape: {b.shape}, not {a.shape}"
            elif a.digest != b.digest and (change := self._value_change(a, b)):
                return change
        return None

    def _value_change(self, a: Value, b: Value) -> str | None:
        if self.tolerance.dtypes_only:
            if count_nonfinite(a) == count_nonfinite(b) and _specials(a) == _specials(b):
                return None
            return "values: some changed to or from inf or NaN"
        x, y = self.old.array(a), self.new.array(b)
        if x is not None and y is not None and (x.dtype, x.shape) == (y.dtype, y.shape):
            objection = self.tolerance.objection(x, y)
            return objection and f"values: {objection}"
        if self.tolerance.needs_tensors:
            path = tensors_path((self.old if x is None else self.new).path)
            return f"values, which cannot be measured: {path} is missing or stale"
        return "values (record with --tensors to measure it in ULPs)"


def _role(line: Line) -> tuple[object, ...]:
    return line.origin, line.step, line.phase, line.subject, len(line.out)


def _specials(value: Value) -> list[str | None]:
    """Which infinities and NaNs the line shows. A range holds them only if nothing is finite."""
    return [x if isinstance(x, str) else None for x in value.values or value.range or ()]


def where(line: Line) -> str:
    return ", ".join(filter(None, (line.origin, f"step {line.step}", line.phase, line.layer)))


def shown(line: Line | None) -> str:
    if line is None:
        return "(no more events)"
    if line.warning or line.loss_scale is not None:
        return f"{line.subject}: {line.warning or line.loss_scale}"
    results = "; ".join(itertools.islice(_shown_values(line), 4))
    dtype, why = line.dtype and f" in {line.dtype}", line.why and f" ({line.why})"
    return f"{line.subject}{dtype} at {where(line)} -> {results}{why}"


def _shown_values(line: Line) -> Iterator[str]:
    for value in filter(None, line.out):
        text = f"{value.type} #{value.digest}"
        if value.values is not None:
            text += f" = {value.values}"
        if value.range is not None:
            text += f" from {value.range[0]} to {value.range[1]}"
        yield text + (f", {value.nonfinite} not finite" if value.nonfinite else "")
