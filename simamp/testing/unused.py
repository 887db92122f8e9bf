"""Which golden files no test uses. Not having seen a test is no proof that it is gone."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from simamp.device import Device
from simamp.errors import InputError
from simamp.golden.format import read_header
from simamp.golden.store import file_name
from simamp.testing.names import golden_folder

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
_PASSED = {"setup passed", "call passed", "teardown passed"}


class Census(NamedTuple):
    """What a run saw, by node id."""

    #: Such as "call passed", for each report.
    outcomes: Mapping[str, list[str]]
    #: Whether every process got to the end of its tests.
    finished: bool
    #: Before any was deselected.
    tests: list[str]
    #: Collectors that succeeded, and those that were skipped or failed.
    read: list[str]
    unread: list[str]


class Claim(NamedTuple):
    """What a test that ran on a device says of itself."""

    #: Its id, without the device.
    test: str
    device: str
    uses_golden: bool


class Unused(NamedTuple):
    path: Path
    #: Why a test may use it after all.
    doubt: str


class Survey:
    def __init__(self, config: pytest.Config, census: Census, claims: Mapping[str, Claim]) -> None:
        self._config, self._census = config, census
        #: The devices on which each folder is in use.
        self._used: dict[str, set[str]] = defaultdict(set)
        #: For each test function, the device ("" for none) of each case, and whether it passed.
        self._cases: dict[str, list[tuple[str, bool]]] = defaultdict(list)
        for nodeid, outcomes in census.outcomes.items():
            test, device, uses_golden = claims.get(nodeid, (nodeid, "", False))
            self._cases[test.partition("[")[0]].append((device, set(outcomes) == _PASSED))
            if uses_golden:
                self._used[golden_folder(test)].add(device)
        self._read = {nodeid.partition("::")[0] for nodeid in census.read}
        self._read -= {nodeid.partition("::")[0] for nodeid in census.unread}
        arguments = [(config.invocation_params.dir / name).resolve() for name in config.args]
        self._searched = [path for path in arguments if path.is_dir()]

    @property
    def is_narrowed(self) -> bool:
        """Whether the user asked for only some tests, and so expects to hear of no others."""
        option = self._config.option
        return not self._searched or any(getattr(option, name, None) for name in _NARROWING)

    @property
    def is_whole(self) -> bool:
        """Whether every test that was found also ran."""
        census = self._census
        return (
            census.finished
            and not self.is_narrowed
            and all(
                any(outcome.startswith("teardown") for outcome in census.outcomes.get(test, ()))
                for test in census.tests
            )
        )

    def unused(self, folder: Path, devices: list[Device]) -> Iterator[Unused]:
        for path in sorted(folder.glob("*/*/*.jsonl")):
            if not (test := _test_of(path)) or not self._was_searched_for(test):
                continue
            owners = [d for d in devices if file_name(d, path.parent, folder.parent) == path.name]
            users = self._used[golden_folder(test)]
            if not owners and not users:
                yield Unused(path, "its device did not run")
            elif owners and owners[0].name not in users:
                yield Unused(path, self._doubt(test, owners[0].name))

    def _was_searched_for(self, test: str) -> bool:
        file = (self._config.rootpath / test.partition("::")[0]).resolve()
        return any(file.is_relative_to(folder) for folder in self._searched)

    def _doubt(self, test: str, device: str) -> str:
        if not self.is_whole:
            return "not every test ran"
        function = test.partition("[")[0]
        file, *names = function.split("::")
        if _is_gone(self._config.rootpath / file):
            return ""
        if file not in self._read:
            return f"{file} was not collected in full"
        if cases := [passed for on, passed in self._cases[function] if on in (device, "")]:
            return "" if all(cases) else f"{function} was skipped or failed"
        if _may_define(self._config.rootpath / file, names):
            return f"{function} did not run on {device}, but may still exist"
        return ""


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


def _is_gone(file: Path) -> bool:
    """A file in a folder that cannot be read is not."""
    try:
        file.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _may_define(file: Path, names: list[str]) -> bool:
    """Whether the source still has the test, which a condition or a hook may have hidden."""
    try:
        scope: ast.AST = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return True
    for name in names:
        found = [node for node in ast.walk(scope) if name in _names_in(node)]
        if not found:
            return isinstance(scope, ast.ClassDef) and any(map(_may_hold_tests, scope.bases))
        if len(found) > 1 or not isinstance(found[0], ast.ClassDef):
            return True
        scope = found[0]
    return True


def _names_in(node: ast.AST) -> list[object]:
    """What a definition, an import or an assignment binds."""
    return [getattr(node, field, None) for field in ("name", "asname", "id")]


def _may_hold_tests(base: ast.expr) -> bool:
    return ast.unparse(base) not in ("object", "TestCase", "unittest.TestCase")
