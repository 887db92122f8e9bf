"""What a failed comparison says, as text and as JSON."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

Kind = Literal[
    "descriptor", "source", "settings", "inputs", "dtype", "fallback", "shape", "added", "removed",
    "reordered", "renamed", "warning", "steps", "nonfinite", "values", "loss", "loss-scale",
    "skipped", "casts", "structure",
]  # fmt: skip


class Finding(Struct, frozen=True, omit_defaults=True):
    """One thing that is true of the whole run. It may be that something did not change."""

    kind: Kind
    text: str
    #: How many events, steps or names changed.
    count: int = 0
    op: str = ""
    expected: str = ""
    actual: str = ""
    #: It follows from another finding, or is one of too many, so the summary leaves it out.
    minor: bool = False


class First(Struct, frozen=True, kw_only=True):
    """The first line in which the recordings differ."""

    #: The golden file, and the line there. That is 0 if the file has no such line.
    file: str
    line: int
    #: Which event it is, counted from 1. Only full recordings have events.
    event: int = 0
    subject: str
    where: str = ""
    layer: str = ""
    change: str
    expected: str
    actual: str
    descriptor: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else f"after the end of {self.file}"
        at = f" at event {self.event}" if self.event else ""
        what = ", ".join(filter(None, (self.subject, self.where)))
        return (
            f"First difference{at} ({place}): {what}\n"
            f"  change:     {self.change}\n"
            f"  expected:   {self.expected}\n"
            f"  actual:     {self.actual}\n"
            f"  descriptor: {self.descriptor}"
        )


class Difference(Struct, frozen=True):
    findings: tuple[Finding, ...]
    first: First

    @property
    def summary(self) -> str:
        return "; ".join(finding.text for finding in self.findings if not finding.minor)

    def __str__(self) -> str:
        return f"{self.summary}\n{self.first}"


def as_json(difference: Difference | None) -> dict[str, Any]:
    """In plain values, with the same keys whether the recordings are equal or not."""
    return {
        "equal": difference is None,
        "summary": difference.summary if difference else "",
        "findings": msgspec.to_builtins(list(difference.findings)) if difference else [],
        "first_difference": msgspec.to_builtins(difference.first) if difference else None,
    }


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def some(names: list[str], most: int = 3) -> str:
    return ", ".join(names[:most] + ["..."] * (len(names) > most))


def leading(findings: list[Finding], rest: str, most: int = 3) -> list[Finding]:
    """Keep the first few in the summary, and count the others."""
    major = [finding for finding in findings if not finding.minor]
    if len(major) <= most + 1:
        return findings
    left_out = [msgspec.structs.replace(finding, minor=True) for finding in major[most:]]
    more = Finding(major[0].kind, f"{len(left_out)} more {rest}")
    return [*major[:most], more, *left_out, *(finding for finding in findings if finding.minor)]
