"""What the controlling process does with reports: writing golden files, and the summary.

Only it writes, so workers need not share its files, and a killed worker can damage none.
"""

import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from simamp.errors import InputError
from simamp.golden.format import read_header
from simamp.golden.store import install
from simamp.golden.tensors import tensors_path
from simamp.testing.golden import Recorded, is_scripts, why_different, why_not_owner
from simamp.testing.names import golden_folder

_OUTCOMES = ("passed", "failed", "skipped")
_NARROWING = (
    "keyword",
    "markexpr",
    "deselect",
    "ignore",
    "ignore_glob",
    "lf",
    "stepwise",
    "collectonly",
    "setuponly",
    "setupplan",
)


class Results:
    def __init__(self, config: pytest.Config, folder: Path) -> None:
        self._config, self._folder = config, folder
        #: The device and the outcome so far, by node id.
        self._outcomes: dict[str, tuple[str, str]] = {}
        self._waiting: dict[str, Recorded] = {}
        self._used: set[str] = set()
        self._written = 0

    def take(self, report: pytest.TestReport) -> None:
        facts: dict[str, Any] = getattr(report, "simamp", {})
        if facts.get("golden"):
            self._used.add(golden_folder(facts["test"]))
        if "recorded" in facts:
            self._on_recording(report, Recorded(*facts.pop("recorded")), facts["test"])
        device, outcome = self._outcomes.get(report.nodeid, (facts.get("device", ""), "passed"))
        if outcome != "failed" and not report.passed:
            outcome = report.outcome
        if (
            report.when == "teardown"
            and (recorded := self._waiting.pop(report.nodeid, None))
            and outcome == "passed"
        ):
            try:
                self._write(recorded, facts["test"])
            except InputError as error:
                outcome, report.outcome, report.longrepr = "failed", "failed", str(error)
        if device:
            self._outcomes[report.nodeid] = device, outcome

    def _on_recording(self, report: pytest.TestReport, recorded: Recorded, test: str) -> None:
        if self._config.option.simamp_update and not is_scripts(recorded):
            self._waiting[report.nodeid] = recorded
        elif report.passed and (problem := why_different(recorded, self._folder, test)):
            report.outcome, report.longrepr = "failed", problem

    def _write(self, recorded: Recorded, test: str) -> None:
        if clash := why_not_owner(recorded, self._folder, test):
            raise InputError(clash)
        with tempfile.TemporaryDirectory() as scratch:
            install(recorded.write(Path(scratch)), self._folder / recorded.file)
        self._written += 1

    def summarize(self, terminal: Any, status: int, skipped: list[str]) -> None:
        unused = (
            self._unused(skipped)
            if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
            else None
        )
        if not (self._outcomes or unused or self._config.option.simamp_prune):
            return
        terminal.section("simamp")
        if self._written:
            terminal.line(f"Golden files written: {self._written}")
        prunes = (
            self._config.option.simamp_prune and status == pytest.ExitCode.OK and unused is not None
        )
        if self._config.option.simamp_prune and not prunes:
            terminal.line("Nothing was pruned, since this run was partial or failed.")
        for path in unused or ():
            terminal.line(f"{'Pruned' if prunes else 'No test uses'} {path}")
            if prunes:
                self._prune(path)
        if unused and not self._config.option.simamp_prune:
            terminal.line("To delete unused golden files, run with --simamp-prune.")
        self._print_table(terminal)

    def _print_table(self, terminal: Any) -> None:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for device, outcome in self._outcomes.values():
            counts[device][outcome] += 1
        width = max(map(len, ["device", *counts]))
        terminal.line("device".ljust(width) + "".join(f"{name:>9}" for name in _OUTCOMES))
        for device in sorted(counts):
            terminal.line(
                device.ljust(width) + "".join(f"{counts[device][name]:>9}" for name in _OUTCOMES)
            )

    def _unused(self, skipped: list[str]) -> list[Path] | None:
        """Our files that no test claimed, on any device. None if the run cannot tell."""
        config = self._config
        session = config.pluginmanager.get_plugin("session")
        stopped = getattr(session, "shouldstop", False) or getattr(session, "shouldfail", False)
        if stopped or any(getattr(config.option, name, None) for name in _NARROWING):
            return None
        folders = [(config.invocation_params.dir / argument).resolve() for argument in config.args]
        not_run = tuple(nodeid.partition("[")[0] for nodeid in skipped)
        unused = []
        for path in sorted(self._folder.glob("*/*/*.jsonl")):
            test = _test_of(path)
            if not test:
                continue
            if not any(
                folder.is_dir()
                and (config.rootpath / test.partition("::")[0]).resolve().is_relative_to(folder)
                for folder in folders
            ):
                return None
            if path.parent.relative_to(
                self._folder
            ).as_posix() not in self._used and not _was_skipped(test, not_run):
                unused.append(path)
        return unused

    def _prune(self, path: Path) -> None:
        path.unlink()
        tensors_path(path).unlink(missing_ok=True)
        with suppress(OSError):  # They stay if anything else is in them.
            path.parent.rmdir()
            path.parent.parent.rmdir()


def _test_of(path: Path) -> str:
    """The test that a file belongs to, if it is one of ours and lies where we would put it."""
    with suppress(InputError):
        test = read_header(path).test
        if (
            test
            and not path.is_symlink()
            and path.parent.as_posix().endswith(f"/{golden_folder(test)}")
        ):
            return test
    return ""


def _was_skipped(test: str, not_run: tuple[str, ...]) -> bool:
    """Whether it, its file or its folder was. Under --simamp-paddle, ids have a device in them."""
    path, _, name = test.partition("[")[0].partition("::")
    for nodeid in not_run:
        skipped_path, _, skipped_name = nodeid.partition("::")
        is_whole_file = "::" not in skipped_name and not skipped_name.startswith("test")
        if Path(path).is_relative_to(skipped_path) and (
            is_whole_file or skipped_name.endswith(name)
        ):
            return True
    return False
