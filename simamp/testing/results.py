"""What the controlling process does with reports: writing golden files, and the summary.

Only it writes, so workers need not share its files, and a killed worker can damage none.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import pytest

from simamp.errors import InputError
from simamp.golden.coverage import uncovered_by
from simamp.golden.store import header_of
from simamp.golden.tensors import tensors_path
from simamp.testing.cases import Cases
from simamp.testing.scripts import replayed
from simamp.testing.unused import Census, Claim, Survey
from simamp.testing.verdicts import Submission

_OUTCOMES = ("passed", "failed", "skipped")
_LISTED = 10


class Facts(msgspec.Struct):
    """What a test's report tells the controller."""

    claim: Claim
    #: The device, as reports call it.
    label: str
    #: The golden files that it is compared with, relative to the golden folder.
    files: list[str] = []
    #: Only if the controller has to judge or store it.
    submission: Submission | None = None
    #: Those that a worker without the golden files could not replay, relative to the rootdir.
    scripts: list[str] = []

    def attach(self, report: pytest.TestReport) -> None:
        report.simamp = msgspec.to_builtins(self, builtin_types=[bytes])  # type: ignore[attr-defined]

    @classmethod
    def detach(cls, report: pytest.TestReport) -> "Facts":
        return msgspec.convert(vars(report).pop("simamp"), cls, builtin_types=[bytes])


class Results:
    def __init__(self, config: pytest.Config, cases: Cases) -> None:
        self._config, self._folder, self._devices = config, cases.folder, cases.devices
        #: These three are by node id. The first has the device and the outcome so far.
        self._outcomes: dict[str, tuple[str, str]] = {}
        self._claims: dict[str, Claim] = {}
        self._waiting: dict[str, Submission] = {}
        self._files: set[str] = set()
        self._updates: Counter[bool] = Counter()

    def take(self, report: pytest.TestReport) -> None:
        facts, nodeid = Facts.detach(report), report.nodeid
        self._claims[nodeid] = facts.claim
        self._files.update(facts.files)
        outcome = self._outcomes.get(nodeid, ("", "passed"))[1]
        with _failing(report):
            if facts.submission and report.passed:
                self._judge(nodeid, facts.submission, facts)
            ended = self._waiting.pop(nodeid, None) if report.when == "teardown" else None
            if ended and report.passed and outcome == "passed":
                self._updates[ended.update(self._folder)] += 1
        if outcome != "failed" and not report.passed:
            outcome = report.outcome
        self._outcomes[nodeid] = facts.label, outcome

    def _judge(self, nodeid: str, submission: Submission, facts: Facts) -> None:
        for script in facts.scripts:
            named = [device for device in self._devices if device.name == facts.claim.device]
            device = next((d for d in named if d.label == facts.label), named[0])
            submission.scripts += replayed(self._config.rootpath / script, device, self._folder)
        submission.check_scripts(self._folder)
        if not self._config.option.simamp_update:
            submission.check_own(self._folder)
        elif submission.own:
            self._waiting[nodeid] = submission

    def summarize(self, terminal: Any, status: int, census: Census) -> None:
        lines = [*self._on_updates(), *self._on_coverage(), *self._on_unused(status, census)]
        if lines or self._outcomes:
            terminal.section("simamp")
            for line in [*lines, *self._table()]:
                terminal.line(line)

    def _on_updates(self) -> Iterator[str]:
        if self._updates[True]:
            yield f"Golden files written: {self._updates[True]}"
        if self._updates[False]:
            yield f"Golden files that still pass, and were left alone: {self._updates[False]}"

    def _on_coverage(self) -> Iterator[str]:
        headers = {path: header_of(self._folder / path) for path in sorted(self._files)}
        older = [path for path, header in headers.items() if header and uncovered_by(header.covers)]
        if older:
            yield (
                f"Golden files that cover less than a new one would: {len(older)}. They leave out "
                "work in nested Machines, other processes, wider fixtures and imports. Renew them "
                "with --simamp-update, or a script's with `simamp record`."
            )
            shown = older if self._config.option.verbose > 0 else older[:_LISTED]
            yield from (f"  {self._folder / path}" for path in shown)
            if len(shown) < len(older):
                yield f"  and {len(older) - len(shown)} more, which -v lists"

    def _on_unused(self, status: int, census: Census) -> Iterator[str]:
        survey, asked = Survey(self._config, census, self._claims), self._config.option.simamp_prune
        prunes = asked and survey.is_whole and status == pytest.ExitCode.OK
        if asked and not prunes:
            yield "Nothing was pruned, since this run was partial or failed."
        if survey.is_narrowed:
            return
        unused = list(survey.unused(self._folder, self._devices))
        for path, doubt in unused:
            if not doubt:
                yield _pruned(path) if prunes else f"No test uses {path}"
            elif asked:
                yield f"Kept {path}, which no test used: {doubt}."
        if not asked and not all(doubt for _, doubt in unused):
            yield "To delete unused golden files, run with --simamp-prune."

    def _table(self) -> Iterator[str]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for device, outcome in self._outcomes.values():
            counts[device][outcome] += 1
        width = max(map(len, ["device", *counts]))
        yield "device".ljust(width) + "".join(f"{name:>9}" for name in _OUTCOMES)
        for device in sorted(counts):
            yield device.ljust(width) + "".join(f"{counts[device][name]:>9}" for name in _OUTCOMES)


@contextmanager
def _failing(report: pytest.TestReport) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        report.outcome, report.longrepr = "failed", str(error)


def _pruned(path: Path) -> str:
    try:
        path.unlink()
        tensors_path(path).unlink(missing_ok=True)
    except OSError as error:
        return f"Could not prune {path}: {error.strerror}."
    with suppress(OSError):  # They stay if anything else is in them.
        path.parent.rmdir()
        path.parent.parent.rmdir()
    return f"Pruned {path}"
