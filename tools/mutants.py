"""Show that the tests notice small changes to results: `python tools/mutants.py [NAME...]`.

Each mutant of mutants.toml is applied in turn to a temporary copy of the source. The exit status
is 1 if one survives, merely crashes, or no longer matches the source in exactly one place.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
SOURCE_FOLDERS = ("simamp", "devices")


class Mutant(NamedTuple):
    name: str
    #: The arguments with which pytest catches it.
    test: str
    old: str
    new: str
    #: A part of the file's path, where `old` alone is ambiguous.
    within: str = ""


def read_mutants(path: Path) -> list[Mutant]:
    groups = tomllib.loads(path.read_text(encoding="utf-8"))
    return [
        Mutant(name, test_of(group), *change)
        for group, changes in groups.items()
        for name, change in changes.items()
    ]


def test_of(group: str) -> str:
    pinned_table = f"tests/pinned/test_pinned.py -k [{group}-"
    return group if "/" in group else pinned_table


def places(copy: Path, mutant: Mutant) -> list[Path]:
    """A file for each match. Mutants name no file, so that they outlive a move."""
    return [
        path
        for folder in SOURCE_FOLDERS
        for path in (copy / folder).rglob("*")
        if path.suffix in (".py", ".toml", ".csv")
        and mutant.within in path.relative_to(copy).as_posix()
        for _ in range(path.read_text(encoding="utf-8").count(mutant.old))
    ]


def pytest(copy: Path, test: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-xq", "--tb=line", "--show-capture=no", *test.split()],
        cwd=copy,
        env=os.environ | {"PYTHONPATH": str(copy), "SIMAMP_KERNELS": "numpy"},
        capture_output=True,
        text=True,
    )


def require_passing(copy: Path, tests: set[str]) -> None:
    for test in sorted(tests):
        if (result := pytest(copy, test)).returncode:
            sys.exit(f"{test} fails without any mutant:\n{result.stdout}{result.stderr}")


def rewrite(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")
    # Python would take a file of the same size and second for the one that it compiled.
    Path(cache_from_source(str(path))).unlink(missing_ok=True)


def verdict(copy: Path, mutant: Mutant, *, run: bool) -> str:
    found = places(copy, mutant)
    if len(found) != 1:
        return f"{len(found)} MATCHES"
    if not run:
        return "matches"
    original = found[0].read_text(encoding="utf-8")
    rewrite(found[0], original.replace(mutant.old, mutant.new))
    result = pytest(copy, mutant.test)
    rewrite(found[0], original)
    if result.returncode == 0:
        return "SURVIVED"
    return "caught" if "AssertionError" in result.stdout else "CRASHED"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only mutants whose name holds one of these")
    parser.add_argument("--list", type=Path, default=Path(__file__).with_suffix(".toml"))
    parser.add_argument("--source", type=Path, default=ROOT, help="another checkout to mutate")
    parser.add_argument("--match-only", action="store_true", help="run no test")
    options = parser.parse_args()
    mutants = [
        mutant
        for mutant in read_mutants(options.list)
        if any(part in mutant.name for part in options.names or [""])
    ]
    if not mutants:
        parser.error("no mutant has such a name")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in SOURCE_FOLDERS:
            shutil.copytree(options.source / name, copy / name)
        shutil.copytree(ROOT / "tests", copy / "tests")
        shutil.copy(ROOT / "pyproject.toml", copy)
        if not options.match_only:
            require_passing(copy, {mutant.test for mutant in mutants})
        failures = 0
        for mutant in mutants:
            outcome = verdict(copy, mutant, run=not options.match_only)
            failures += outcome.isupper()
            print(f"{outcome:10} {mutant.name}", flush=True)
    print(f"{failures} of {len(mutants)} mutants need attention")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
