"""What changed between two runs, as a whole."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from simamp.golden.align import SINGLE, Alignment
from simamp.golden.format import read_events
from simamp.golden.lines import Judge
from simamp.golden.outcome import loss_findings, scale_findings, skip_findings, warning_findings
from simamp.golden.report import Finding, Kind, counted, leading, some
from simamp.golden.run import CAST, Run, Traits

Pair = tuple[int, int]
# The outcome speaks for these.
_NOTICES = ("warning", "loss scale")


class Summary:
    """Each sentence rests on events that were paired and compared."""

    #: What the summary calls an event.
    noun = "op"

    def __init__(self, old: Run, new: Run, judge: Judge) -> None:
        self.old, self.new, self._judge = old, new, judge
        self._alignment = Alignment(old.keys, new.keys, (old.all_but_casts, new.all_but_casts))
        self._removed = np.flatnonzero(self._alignment.partner == SINGLE).tolist()
        self._added = np.flatnonzero(self._alignment.added).tolist()
        #: Old events whose pair differs in each way.
        self._retyped: list[int] = []
        self._renamed: list[int] = []
        self._changed: list[int] = []
        for i, j in self._pairs(range(len(old.traits))):
            if old.traits[i] != new.traits[j]:
                self._retyped.append(i)
            if old.layers[i] != new.layers[j]:
                self._renamed.append(i)
            if old.values[i] != new.values[j] and old.traits[i].subject not in _NOTICES:
                self._changed.append(i)
        self._equal = not self._changed
        if judge.tolerance.dtypes_only or judge.tolerance.needs_tensors:
            self._changed = list(self._beyond_tolerance())

    def findings(self) -> list[Finding]:
        old, new = self.old.outcome, self.new.outcome
        dtypes = self.dtypes()
        structure = [
            *self._inputs(),
            *dtypes,
            *self._fallbacks(),
            *self.shapes(),
            *self._steps(),
            *self._singles(casts_follow=bool(dtypes)),
            *self._order_and_names(),
            *warning_findings(old.warnings, new.warnings),
        ]
        scale = [] if self._judge.tolerance.dtypes_only else list(scale_findings(old, new))
        findings = [*structure, *self._nonfinite(), *scale]
        kinds = [finding.kind for finding in findings]
        if self._equal and kinds == ["renamed"] and not self._added and not self._removed:
            findings = [Finding("renamed", "only layer names changed", findings[0].count)]
        loss = list(loss_findings(old, new))
        findings.append(self.values(is_explained=bool(dtypes and loss)))
        if not self._equal or old.skipped != new.skipped:
            findings += [*loss, *skip_findings(old, new)]
        return findings

    def place(self, run: Run, index: int) -> str:
        subject, layer = run.traits[index].subject, run.layers[index]
        return f"{subject}{layer and f' in {layer}'} at step {run.steps[index]}"

    def _pairs(self, indices: Iterable[int]) -> Iterator[Pair]:
        partner = self._alignment.partner.item
        return ((i, j) for i in indices if (j := partner(i)) != SINGLE)

    def retyped(self) -> Iterator[tuple[int, Traits, Traits]]:
        return ((i, self.old.traits[i], self.new.traits[j]) for i, j in self._pairs(self._retyped))

    def renamed(self) -> list[int]:
        return self._renamed

    def _beyond_tolerance(self) -> Iterator[int]:
        """Reads both files again, and holds only the new events that moved."""
        wanted = dict(self._pairs(self._changed))
        moved = {j for i, j in wanted.items() if self._alignment.moved[i]}
        old, new = self._judge.old.path, self._judge.new.path
        held = {j: x for j, (_, x) in enumerate(read_events(new)) if j in moved} if moved else {}
        stream = enumerate(read_events(new))
        for i, (_, before) in enumerate(read_events(old)):
            if (j := wanted.get(i)) is not None:
                after = held.get(j) or next(x for index, (_, x) in stream if index == j)
                if self._judge.results_change(before, after):
                    yield i

    def _inputs(self) -> Iterator[Finding]:
        """The scaler's own inputs are not the program's."""
        changed = [i for i in self._changed if _is_input(self.old.traits[i])]
        if changed:
            i, j = next(self._pairs(changed))
            before, after = ", ".join(self.old.traits[i].types), ", ".join(self.new.traits[j].types)
            how = f"{after}, not {before}" if before != after else f"values of {before}"
            first = f"first at step {self.old.steps[i]}: {how}"
            text = f"{counted(len(changed), 'input')} changed ({first})"
            yield Finding("inputs", text, len(changed), expected=before, actual=after)

    def dtypes(self) -> list[Finding]:
        groups: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        for _, a, b in self.retyped():
            if a.dtype != b.dtype:
                change = a.dtype, b.dtype
            else:
                results = zip(map(_dtype, a.types), map(_dtype, b.types), strict=False)
                change = next(((x, y) for x, y in results if x and y and x != y), ("", ""))
            if any(change) and not _is_input(a):
                groups[a.subject, *change][b.reason or (a.reason and f"was: {a.reason}")] += 1
        findings = []
        for (op, before, after), reasons in groups.items():
            [(reason, _)], count = reasons.most_common(1), reasons.total()
            text = f"{op}: {before} to {after} in {counted(count, 'place')}"
            follows = op.endswith("_grad") and (op.removesuffix("_grad"), before, after) in groups
            text += reason and f" ({reason})"
            findings.append(Finding("dtype", text, count, op, before, after, follows))
        return leading(findings, "changes of dtype")

    def _fallbacks(self) -> list[Finding]:
        changes = Counter(
            (b.subject, b.fell_back) for _, a, b in self.retyped() if a.fell_back != b.fell_back
        )
        known = {traits.subject for traits in self.old.traits if traits.fell_back}
        added = (self.new.traits[j] for j in self._added)
        changes.update((x.subject, True) for x in added if x.fell_back and x.subject not in known)
        findings = [
            Finding("fallback", f"{fallback_text(op, now)} in {counted(count, 'place')}", count, op)
            for (op, now), count in changes.items()
        ]
        return leading(findings, "changes of CPU fallback")

    def shapes(self) -> Iterator[Finding]:
        changes = [i for i, a, b in self.retyped() if a.subject != CAST and _reshaped(a, b)]
        if changes:
            i, j = next(self._pairs(changes))
            before, after = _shapes(self.old.traits[i]), _shapes(self.new.traits[j])
            first = f"first {self.place(self.old, i)}: {after}, not {before}"
            text = f"shapes changed in {counted(len(changes), 'place')} ({first})"
            yield Finding("shape", text, len(changes), self.old.traits[i].subject, before, after)

    def _steps(self) -> Iterator[Finding]:
        before, after = len(self.old.outcome.steps), len(self.new.outcome.steps)
        if before != after:
            text = f"{counted(after, 'step')}, not {before}"
            yield Finding("steps", text, abs(after - before), "", str(before), str(after))

    def _singles(self, casts_follow: bool) -> Iterator[Finding]:
        skips_differ = self.old.outcome.skipped != self.new.outcome.skipped
        sides: tuple[tuple[Kind, Run, list[int]], ...] = (
            ("added", self.new, self._added),
            ("removed", self.old, self._removed),
        )
        for verb, run, indices in sides:
            groups: defaultdict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
            for traits in (run.traits[index] for index in indices):
                if casts_follow and traits.subject == CAST:
                    groups[CAST, True][CAST] += 1
                elif traits.subject not in _NOTICES:
                    noun = self.noun if traits.is_op else traits.subject.split()[0]
                    follows = skips_differ and traits.phase in ("scaler", "optimizer")
                    groups[noun.replace("pinned", "pin"), follows][traits.subject] += 1
            for (noun, minor), ops in groups.items():
                text, kind = f"{counted(ops.total(), noun)} {verb}", verb
                op = some(list(ops), 8) if noun in ("op", "pin") else ""
                yield Finding("casts" if noun == CAST else kind, text, ops.total(), op, minor=minor)

    def _order_and_names(self) -> Iterator[Finding]:
        """Casts are so alike that their pairs mean little once some have come or gone."""
        singles = [self.old.traits[i] for i in self._removed]
        singles += [self.new.traits[j] for j in self._added]
        doubt = bool(self._changed) and any(traits.subject == CAST for traits in singles)

        def counts(i: int) -> bool:
            return not doubt or self.old.traits[i].subject != CAST

        if moved := list(filter(counts, np.flatnonzero(self._alignment.moved).tolist())):
            are_ops = all(self.old.traits[i].is_op for i in moved)
            text = f"{counted(len(moved), self.noun if are_ops else 'event')} reordered"
            yield Finding("reordered", text, len(moved), self.old.traits[moved[0]].subject)
        renamed = self._pairs(filter(counts, self.renamed()))
        if names := dict.fromkeys((self.old.layers[i], self.new.layers[j]) for i, j in renamed):
            before, after = next(iter(names))
            example = f"{before or 'no layer'} to {after or 'no layer'}{', ...' * (len(names) > 1)}"
            text = f"{counted(len(names), 'layer name')} changed ({example})"
            yield Finding("renamed", text, len(names), expected=before, actual=after)

    def _nonfinite(self) -> Iterator[Finding]:
        old, new = self.old.nonfinite, self.new.nonfinite
        before = {j: old[i] for i, j in self._pairs(old)}
        if more := [j for j, count in new.items() if count > before.get(j, 0)]:
            first = self.place(self.new, more[0])
            text = f"new inf or NaN in {counted(len(more), 'place')} (first {first})"
            yield Finding("nonfinite", text, len(more), self.new.traits[more[0]].subject)
        if fewer := sum(new.get(j, 0) < count for j, count in before.items()):
            yield Finding("nonfinite", f"fewer inf or NaN in {counted(fewer, 'place')}", fewer)

    def values(self, is_explained: bool) -> Finding:
        added = [j for j in self._added if self.new.traits[j].subject not in _NOTICES]
        removed = [i for i in self._removed if self.old.traits[i].subject not in _NOTICES]
        tolerance = self._judge.tolerance
        if self._changed:
            i, j = next(self._pairs(self._changed))
            count, first = len(self._changed), self.place(self.old, i)
            text = f"values changed in {counted(count, 'place')} (first {first})"
            follows = (added and added[0] < j) or (removed and removed[0] < i)
            if follows and not self._retyped and not tolerance.dtypes_only:
                text = f"all earlier values {self._verdict}, and later {text}"
            return Finding("values", text, count, self.old.traits[i].subject, minor=is_explained)
        if tolerance.dtypes_only and not self._equal:
            return Finding("values", "values were not compared")
        if not added and not removed:
            return Finding("values", f"all values {self._verdict}")
        last = next(self._pairs(reversed(range(len(self.old.traits)))), None)
        if last is None:
            return Finding("values", "the runs have no event in common")
        goes_on = (added and added[0] < last[1]) or (removed and removed[0] < last[0])
        later = ", and so are the later ones" if goes_on else ""
        return Finding("values", f"all earlier values {self._verdict}{later}")

    @property
    def _verdict(self) -> str:
        exact = self._equal or not self._judge.tolerance.needs_tensors
        return "are equal" if exact else "are within the tolerance"


def fallback_text(op: str, falls_back: bool) -> str:
    return f"{op} {'now' if falls_back else 'no longer'} falls back to the CPU"


def _is_input(traits: Traits) -> bool:
    return traits.subject == "input" and traits.phase != "scaler"


def _dtype(type_text: str) -> str:
    return type_text.partition("[")[0]


def _reshaped(a: Traits, b: Traits) -> bool:
    """A result that only one side has, as a master weight, has not changed its shape."""
    pairs = zip(a.types, b.types, strict=False)
    return any(x and y and x.partition("[")[2] != y.partition("[")[2] for x, y in pairs)


def _shapes(traits: Traits) -> str:
    return some([text[len(_dtype(text)) :] for text in traits.types if text])
