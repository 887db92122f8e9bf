"""Comparing two recordings: a summary of the whole run, and the first difference."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

from simamp.errors import InputError
from simamp.golden.casts import cast_findings, decision, shown_cast
from simamp.golden.compact import (
    CompactSummary,
    compact_run,
    read_visits,
    shown_visit,
    visit_change,
)
from simamp.golden.format import Line, read_casts, read_events
from simamp.golden.forms import reduce
from simamp.golden.headers import descriptor_change, setup_findings
from simamp.golden.lines import Judge, Recording, shown, where
from simamp.golden.report import Difference, Finding, First
from simamp.golden.run import Run
from simamp.golden.summary import Summary
from simamp.golden.tolerance import EXACT, Tolerance

__all__ = ["EXACT", "Difference", "Tolerance", "compare", "first_difference"]

_Found = tuple[list[Finding], First] | None


def compare(expected: Path, actual: Path, tolerance: Tolerance = EXACT) -> Difference | None:
    """None if the recordings are equal. A full one is first reduced to the other's form.

    Both files are read to their ends.
    """
    old, new = Recording(expected), Recording(actual)
    forms = {old.header.form, new.header.form} - {"full"}
    if len(forms) > 1:
        raise InputError(
            f"{expected} is in the {old.header.form} form and {actual} in the {new.header.form} "
            "form, which have nothing in common."
        )
    if not forms:
        found = _compare_full(Judge(old, new, tolerance))
    elif tolerance != EXACT and "compact" in forms:
        raise InputError(
            f"{expected}: the compact form holds only digests, so it has no tolerance."
        )
    else:
        (form,) = forms
        with tempfile.TemporaryDirectory() as scratch:
            a, b = (
                x if x.header.form == form else Recording(reduce(x.path, form, Path(scratch, form)))
                for x in (old, new)
            )
            by_form = _compare_casts if form == "casts" else _compare_compact
            found = by_form(Judge(a, b, EXACT), expected)
    if found is None:
        return None
    findings, first = found
    if all(finding.minor or not finding.count for finding in findings):
        # Never a summary that names no change.
        findings = [Finding("structure", f"{first.subject}: {first.change}", 1), *findings]
    return Difference((*setup_findings(old.header, new.header), *findings), first)


def first_difference(expected: Path, actual: Path, tolerance: Tolerance = EXACT) -> str | None:
    """The text of `compare`."""
    difference = compare(expected, actual, tolerance)
    return None if difference is None else str(difference)


def _parting(
    judge: Judge, old: Iterator[tuple[int, Line]], new: Iterator[tuple[int, Line]]
) -> tuple[int, int, Line | None, Line | None, str] | None:
    """The first events that differ: their count, the old one's line number, both, and how."""
    pairs = itertools.zip_longest(old, new, fillvalue=(0, None))
    for index, ((number, before), (_, after)) in enumerate(pairs, 1):
        if change := judge.change(before, after):
            return index, number, before, after, change
    return None


def _compare_full(judge: Judge) -> _Found:
    old, new = judge.old, judge.new
    if (parting := _parting(judge, read_events(old.path), read_events(new.path))) is None:
        return None
    index, number, before, after, change = parting
    line = before or after
    assert line is not None
    runs = [Run(line for _, line in read_events(x.path)) for x in (old, new)]
    return Summary(runs[0], runs[1], judge).findings(), First(
        file=str(old.path),
        line=number,
        event=index,
        subject=line.subject,
        where=where(line),
        layer=line.layer,
        change=change,
        expected=shown(before),
        actual=shown(after),
        descriptor=descriptor_change(old.header, new.header),
    )


def _compare_compact(judge: Judge, golden: Path) -> _Found:
    old, new = judge.old, judge.new
    if (parting := _parting(judge, read_visits(old.path), read_visits(new.path))) is None:
        return None
    _, number, before, after, change = parting
    line = before or after
    assert line is not None
    expected, actual = (shown_visit(x) if x and x.op else shown(x) for x in (before, after))
    return CompactSummary(compact_run(old.path), compact_run(new.path), judge).findings(), First(
        file=str(golden),
        line=number if old.path == golden else 1,
        subject=line.subject,
        where=where(line),
        layer=line.layer,
        change=visit_change(before, after, change),
        expected=expected,
        actual=actual,
        descriptor=descriptor_change(old.header, new.header),
    )


def _compare_casts(judge: Judge, golden: Path) -> _Found:
    """Lines have no order here, so the first difference is that of the leading finding."""
    old, new = judge.old, judge.new
    numbers = {cast: number for number, cast in read_casts(old.path)}
    casts = [cast for _, cast in read_casts(new.path)]
    if (before := set(map(decision, numbers))) == (after := set(map(decision, casts))):
        return None
    findings = cast_findings(list(numbers), casts)
    op = findings[0].op if findings else ""
    olds = [cast for cast in numbers if cast.subject == op]
    gone = next((cast for cast in olds if decision(cast) not in after), None)
    come = next(
        (cast for cast in casts if cast.subject == op and decision(cast) not in before), None
    )
    return findings, First(
        file=str(golden),
        line=numbers[gone or olds[0]] if olds and old.path == golden else 1,
        subject=op or "warning",
        change="how the op runs" if op else "the warnings",
        expected=shown_cast(gone),
        actual=shown_cast(come),
        descriptor=descriptor_change(old.header, new.header),
    )
