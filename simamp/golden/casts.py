"""The casts form: what AMP decided, and nothing else."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from simamp.arithmetic.formats import Array
from simamp.engine.events import OpEvent
from simamp.golden.format import FELL_BACK, Cast, Line
from simamp.golden.outcome import OVERFLOW_CHECK, warning_findings
from simamp.golden.report import Finding, Kind, leading
from simamp.golden.run import CAST
from simamp.golden.summary import fallback_text

# How the reason of an inserted cast starts.
_INSERTED = "for "
_PROMOTION = "type promotion"
# It runs or not by whether an earlier step left a gradient behind.
_ACCUMULATION = "grad_add"
_WORD = re.compile(r"\w+(?:\.\w+)*")
_GENERATED_NAME = re.compile(r"\w+_\d+(\.\w+)*")
_STATE_KEY = re.compile(r"Skip loading for (\S+)\. ")


class InputDtypes:
    """Tells which dtypes each op was given, before any cast that was inserted for it."""

    def __init__(self) -> None:
        # By id. Holding the array keeps its id from being used again.
        self._sources: dict[int, tuple[Array, str]] = {}

    def __call__(self, event: OpEvent) -> tuple[str, ...]:
        dtypes = [
            (self._sources.pop(id(x), (x, x.dtype.name))[1], x.dtype.name)
            for x in event.inputs
            if x is not None
        ]
        if event.reason.startswith(_INSERTED) and (result := event.outputs[0]) is not None:
            self._sources[id(result)] = result, dtypes[0][0]
        return tuple(dict.fromkeys(a if a == b else f"{a}>{b}" for a, b in dtypes))


def distinct_casts(lines: Iterable[Line]) -> list[Cast]:
    """Ops that update the weights or the scale are left out, as a skipped step changes them."""
    reasons: dict[Cast, str] = {}
    warnings, names, in_backward = set(), set(), set()
    for line in lines:
        if line.warning:
            warnings.add(line.warning)
        elif line.phase not in ("forward", "backward") and line.op != OVERFLOW_CHECK:
            names.add(line.layer)
        elif line.op not in ("", _ACCUMULATION) and not line.why.startswith(_INSERTED):
            outputs = tuple(dict.fromkeys(x.dtype for x in line.out if x))
            outputs = () if outputs == (line.dtype,) else outputs
            cast = Cast("", line.op, line.inputs, line.dtype, outputs, line.fell_back, line.device)
            reasons[cast] = min(filter(None, (line.reason, reasons.get(cast))), default="")
            if line.phase == "backward":
                in_backward.add(cast)
    every = [replace(cast, why=reason) for cast, reason in reasons.items()]
    nameless = {Cast(warning=_nameless(text, names)) for text in warnings}
    by_device = ([c for c in every if c.device == name] for name in {c.device for c in every})
    return sorted(nameless.union(*(_decided(casts, in_backward) for casts in by_device)))


def _decided(casts: list[Cast], in_backward: set[Cast]) -> list[Cast]:
    """Without what has nothing to do with AMP, as most metrics have not.

    If autocast gave no op its dtype, as where it is off or the program is static, they all stay.
    """
    if all(not cast.why or cast.why.startswith(_PROMOTION) for cast in casts):
        return casts
    kept = {cast for cast in casts if cast.why or cast.cpu_fallback or _gives_half(cast)}
    followers = {CAST, *(f"{cast.op}_grad" for cast in kept)}
    return [c for c in casts if c in kept or (c in in_backward and c.op in followers)]


def _gives_half(cast: Cast) -> bool:
    return any(dtype in ("float16", "bfloat16") for dtype in cast.outputs or (cast.dtype,))


def _nameless(warning: str, names: set[str]) -> str:
    keys = _STATE_KEY.findall(warning)

    def masked(word: re.Match[str]) -> str:
        is_name = word[0] in names or word[0] in keys or _GENERATED_NAME.fullmatch(word[0])
        return "<name>" if is_name else word[0]

    return _WORD.sub(masked, warning)


def decision(cast: Cast) -> Cast:
    """The part that counts for equality."""
    return replace(cast, why="")


def shown_cast(cast: Cast | None) -> str:
    if cast is None:
        return "(no such line)"
    if cast.warning:
        return f"warning: {cast.warning}"
    outputs = f" -> {', '.join(cast.outputs)}" if cast.outputs else ""
    why = "; ".join(filter(None, (cast.why, FELL_BACK * cast.cpu_fallback)))
    inputs = ", ".join(cast.inputs)
    return f"{cast.subject}({inputs}) in {cast.dtype}{outputs}{why and f' ({why})'}"


def cast_findings(old: list[Cast], new: list[Cast]) -> list[Finding]:
    ways: defaultdict[str, tuple[list[Cast], list[Cast]]] = defaultdict(lambda: ([], []))
    for side, casts in enumerate((old, new)):
        for cast in casts:
            ways[cast.subject][side].append(cast)
    before, after = ([cast.warning for cast in side] for side in ways.pop("", ([], [])))
    findings = [finding for op, sides in ways.items() for finding in _op_findings(op, *sides)]
    # Causes first: an op that ran in another dtype by a list, then those that followed it.
    findings.sort(key=lambda f: (f.kind not in ("dtype", "fallback"), " list" not in f.text, f.op))
    changed = {finding.op for finding in findings if finding.kind == "dtype"}
    findings = [
        replace(f, minor=f.op.endswith("_grad") and f.op.removesuffix("_grad") in changed)
        for f in findings
    ]
    return [*leading(findings, "changes"), *warning_findings(before, after)]


def _op_findings(op: str, old: list[Cast], new: list[Cast]) -> Iterator[Finding]:
    kept = set(map(decision, old)) & set(map(decision, new))
    gone, come = ([cast for cast in side if decision(cast) not in kept] for side in (old, new))
    if not gone and not come:
        return
    before, after = (" and ".join(sorted({cast.dtype for cast in side})) for side in (old, new))
    fell, falls = (any(cast.cpu_fallback for cast in side) for side in (old, new))
    why = next((f" ({cast.why})" for cast in come if cast.why), "")
    if not old or not new:
        kind: Kind = "added" if new else "removed"
        text = f"{op} in {after or before} {kind}{why}"
        yield Finding(kind, text, len(come or gone), op, before, after)
    elif before != after:
        text = f"{op}: {before} to {after}{why}"
        yield Finding("dtype", text, len(come or gone), op, before, after)
    elif fell == falls:
        before, after = (" and ".join(map(shown_cast, side)) for side in (gone, come))
        text = f"now {after}{before and f', not {before}'}" if come else f"no longer {before}"
        yield Finding("casts", text, len(come or gone), op, before, after)
    if new and fell != falls:
        yield Finding("fallback", fallback_text(op, falls), 1, op)
