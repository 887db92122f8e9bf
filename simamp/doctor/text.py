"""The doctor's report, for a terminal."""

import os
import shlex
import textwrap
from collections.abc import Iterator

from simamp.doctor.diagnosis import Diagnosis
from simamp.doctor.findings import Finding, Operand, Remedy
from simamp.golden.report import counted

_SHOWN_LAYERS = 10
HEADROOM_COLUMNS = ("values to overflow", "gradients to overflow", "gradients to underflow")


def report(script: str, diagnosis: Diagnosis) -> Iterator[str]:
    yield verdict(script, diagnosis)
    shown: list[list[Remedy]] = []
    for number, finding in enumerate(diagnosis.findings, 1):
        yield f"\n{number}. {title(finding)}"
        lines = explanation(finding)
        if finding.remedies in shown and finding.remedies:
            lines.append(f"Remedies: the same as for finding {shown.index(finding.remedies) + 1}.")
        else:
            lines += [line for remedy in finding.remedies for line in _remedy(remedy)]
        shown.append(finding.remedies)
        yield textwrap.indent("\n".join(lines), "   ")
    yield from (f"\n{note}" for note in diagnosis.notes)
    yield from _headroom(diagnosis)


def verdict(script: str, diagnosis: Diagnosis) -> str:
    count, steps = len(diagnosis.findings), diagnosis.seen.steps
    found = counted(count, "finding") if count else "no finding"
    during = f"in {counted(steps, 'step')}" if steps else "in a run with no optimizer step"
    return f"{script} on {diagnosis.device}: {found} {during}."


def title(finding: Finding) -> str:
    rank = f", rank {finding.rank}" if finding.rank else ""
    parts = (
        finding.op,
        finding.layer and f"in {finding.layer}",
        finding.phase and f"(step {finding.step}, {finding.phase}{rank})",
        finding.line and f"at {finding.line.removeprefix(os.getcwd() + os.sep)}",
    )
    return ": ".join(filter(None, (finding.kind, " ".join(filter(None, parts)))))


def explanation(finding: Finding) -> list[str]:
    operands = "; ".join(map(_operand, finding.operands))
    return [finding.summary, *[f"Operands: {operands}."] * bool(operands), *finding.details]


def standing(remedy: Remedy) -> str:
    if not remedy.verified:
        return "not run"
    if remedy.half_share is None:
        return "verified"
    return f"verified; {_percent(remedy.half_share)} of multiplications stay in half precision"


def _percent(share: float) -> str:
    """0% and 100% are kept for none and all."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def options(remedy: Remedy) -> str:
    return shlex.join(word for override in remedy.overrides for word in ("--set", override))


def _remedy(remedy: Remedy) -> Iterator[str]:
    yield f"Remedy{remedy.where and f' {remedy.where}'} ({standing(remedy)}):"
    yield textwrap.indent(remedy.change, "    ")


def _operand(operand: Operand) -> str:
    if operand.range is None:
        return f"{operand.type}, with no finite element"
    low, high = operand.range
    return f"{operand.type} " + (f"{low:.3g}" if low == high else f"from {low:.3g} to {high:.3g}")


def _headroom(diagnosis: Diagnosis) -> Iterator[str]:
    table = diagnosis.seen.headroom.by_layer(diagnosis.seen.skipped)
    if not table:
        return
    cut = f", for {_SHOWN_LAYERS} of {len(table)} layers" * (len(table) > _SHOWN_LAYERS)
    yield f"\nHeadroom in binades (factors of 2), tightest first{cut}:"
    yield "  " + "  ".join((*HEADROOM_COLUMNS, "layer"))
    for layer, room in list(table.items())[:_SHOWN_LAYERS]:
        cells = (
            binades(n).rjust(len(name))
            for n, name in zip(room.counts, HEADROOM_COLUMNS, strict=True)
        )
        yield "  " + "  ".join((*cells, layer or "(outside any layer)"))


def binades(count: int | None) -> str:
    return "-" if count is None else "over" if count < 0 else str(count)
