"""Finding the first event in which two recordings differ, and saying how."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from simamp.arithmetic.formats import BY_NAME, FLOATS, Array, ulp_distance
from simamp.arithmetic.rounding import widen
from simamp.golden.format import Header, Line, Value, read_events, read_header
from simamp.golden.tensors import TensorReader, tensors_path
from simamp.golden.values import listed_values


@dataclass(frozen=True)
class Tolerance:
    #: Compare no values at all.
    dtypes_only: bool = False
    #: Needs the values, which must be few or stored.
    ulps: int = 0


EXACT = Tolerance()


class Recording:
    def __init__(self, path: Path) -> None:
        self.path, self.header = path, read_header(path)

    @cached_property
    def _tensors(self) -> TensorReader:
        return TensorReader(tensors_path(self.path))

    def array(self, value: Value) -> Array | None:
        listed = listed_values(value, BY_NAME[value.dtype]) if value.dtype in BY_NAME else None
        return self._tensors.get(value.digest) if listed is None else listed


def first_difference(expected: Path, actual: Path, tolerance: Tolerance = EXACT) -> str | None:
    """A report, or None if the recordings are equal. Both files are read to their ends."""
    old, new = Recording(expected), Recording(actual)
    pairs = itertools.zip_longest(read_events(expected), read_events(actual), fillvalue=(0, None))
    for index, ((number, before), (_, after)) in enumerate(pairs, 1):
        if (change := _change(old, before, new, after, tolerance)) is None:
            continue
        for _ in pairs:
            pass
        line = before or after
        assert line is not None
        place = f"{expected}:{number}" if number else f"after the end of {expected}"
        return "\n".join(
            [
                f"First difference at event {index} ({place}): {line.subject}, {_where(line)}",
                f"  change:     {change}",
                f"  expected:   {_shown(before)}",
                f"  actual:     {_shown(after)}",
                f"  descriptor: {_descriptor_change(old.header, new.header)}",
            ]
        )
    return None


def _change(
    old: Recording, before: Line | None, new: Recording, after: Line | None, tolerance: Tolerance
) -> str | None:
    if before is None or after is None:
        return f"the op sequence: the actual run {'goes on' if before is None else 'stops here'}"
    if before.warning != after.warning:
        return "the warnings"
    if (_where(before), before.subject, len(before.out)) != (
        _where(after),
        after.subject,
        len(after.out),
    ):
        return "the loss scale" if before.loss_scale != after.loss_scale else "the op sequence"
    if before.loss_scale != after.loss_scale and not tolerance.dtypes_only:
        return "the loss scale"
    prefix = "the program's input: " if before.input else ""
    if before.dtype != after.dtype:
        return f"a dtype: {before.op} ran in {after.dtype}, not {before.dtype}"
    for a, b in zip(before.out, after.out, strict=True):
        if a is None or b is None:
            if a is not b:
                return "the op sequence: the op gives other results"
        elif a.dtype != b.dtype:
            return f"{prefix}a dtype: {b.dtype}, not {a.dtype}"
        elif a.shape != b.shape:
            return f"{prefix}a shape: {b.shape}, not {a.shape}"
        elif a.digest != b.digest and not tolerance.dtypes_only:
            detail = _value_change(old.array(a), new.array(b), tolerance.ulps)
            if detail is not None:
                return f"{prefix}values{detail}"
    return None


def _value_change(a: Array | None, b: Array | None, allowed: int) -> str | None:
    if a is None or b is None or a.size != b.size:
        return " (record with --tensors to measure it in ULPs)"
    a, b = a.reshape(-1), b.reshape(-1)
    if a.dtype not in FLOATS:
        return f": {np.count_nonzero(a != b)} of {a.size} differ"
    distance = ulp_distance(a, b)
    if not distance.any():
        return None if allowed else ": only the digests differ, as they do for zeros of two signs"
    worst = int(distance.argmax())
    if distance[worst] <= allowed:
        return None
    return (
        f": {np.count_nonzero(distance)} of {a.size} differ, by up to {distance[worst]:g} ULPs "
        f"(element {worst}: {float(widen(b)[worst]):.9g}, not {float(widen(a)[worst]):.9g})"
    )


def _where(line: Line) -> str:
    parts = (line.rank and f"rank {line.rank}", f"step {line.step}", line.phase, line.layer)
    return ", ".join(part for part in parts if part)


def _shown(line: Line | None) -> str:
    if line is None:
        return "(no more events)"
    if line.warning or line.loss_scale is not None:
        return f"{line.subject}: {line.warning or line.loss_scale}"
    results = "; ".join(itertools.islice(_shown_values(line), 4))
    dtype, why = line.dtype and f" in {line.dtype}", line.why and f" ({line.why})"
    return f"{line.subject}{dtype} at {_where(line)} -> {results}{why}"


def _shown_values(line: Line) -> Iterator[str]:
    for value in filter(None, line.out):
        text = f"{value.type} #{value.digest}"
        if value.values is not None:
            text += f" = {value.values}"
        if value.range is not None:
            text += f" from {value.range[0]} to {value.range[1]}"
        yield text + (f", {value.nonfinite} not finite" if value.nonfinite else "")


def _descriptor_change(old: Header, new: Header) -> str:
    if old.device != new.device:
        return f"differs: {new.device}, not {old.device}"
    if moved := [
        f"{name}@{revision}, not {name}@{old.revisions[name]}"
        for name, revision in new.revisions.items()
        if old.revisions.get(name, revision) != revision
    ]:
        return f"another revision: {'; '.join(moved)}"
    if old.descriptor_digest != new.descriptor_digest:
        return f"changed since the recording ({new.descriptor or new.device})"
    return "unchanged" + (", but the switches differ" if old.switches != new.switches else "")
