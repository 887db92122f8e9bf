"""A test's recordings, and how they stand to the golden files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from simamp.errors import InputError
from simamp.golden.diff import EXACT, Tolerance, first_difference
from simamp.golden.format import Form, Header, read_header
from simamp.golden.forms import reduce
from simamp.golden.store import header_of, install
from simamp.golden.tensors import tensors_path

_UPDATE = "run pytest with --simamp-update"


class Recorded(Struct):
    """A full recording, in memory so that it can travel from an xdist worker."""

    #: Relative to the golden folder.
    file: str
    lines: bytes
    tensors: bytes

    @classmethod
    def read(cls, file: str, recording: Path) -> "Recorded":
        tensors = tensors_path(recording)
        return cls(file, recording.read_bytes(), tensors.read_bytes() if tensors.exists() else b"")

    @contextmanager
    def on_disk(self, form: Form) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "actual.jsonl")
            path.write_bytes(self.lines)
            if self.tensors:
                tensors_path(path).write_bytes(self.tensors)
            yield reduce(path, form)


class Submission(Struct):
    """All that a test has to be judged on. Its methods raise `InputError` with the verdict."""

    test: str
    #: What the test itself ran. None if it only ran scripts.
    own: Recorded | None
    scripts: list[Recorded]
    form: Form = "full"
    tolerance: Tolerance = EXACT

    def check_scripts(self, folder: Path) -> None:
        for recorded in self.scripts:
            with recorded.on_disk(self.form) as actual:
                self._compare(folder / recorded.file, actual, "run `simamp record`")

    def check_own(self, folder: Path) -> None:
        if self.own is None:
            return
        golden = folder / self.own.file
        if not golden.is_file():
            raise InputError(f"There is no golden file {golden}. To record it, {_UPDATE}.")
        if self.form == "full" and _holds(golden, self.own.lines):
            return
        self.require_ownership(folder)
        if (form := read_header(golden).form) != self.form:
            raise InputError(
                f"{golden} is in the {form} form, but the test asks for the {self.form} one. "
                f"If the change is meant, {_UPDATE}."
            )
        with self.own.on_disk(self.form) as actual:
            self._compare(golden, actual, _UPDATE)

    def update(self, folder: Path) -> bool:
        """Write the test's file, unless it still passes and is of the kind asked for."""
        assert self.own is not None
        golden = folder / self.own.file
        self.require_ownership(folder)
        with self.own.on_disk(self.form) as actual:
            if self._is_current(golden, actual):
                return False
            install(actual, golden)
        return True

    def require_ownership(self, folder: Path) -> None:
        """The file must not belong to a test in another file that still exists."""
        if self.own is None or (header := header_of(folder / self.own.file)) is None:
            return
        path = header.test.partition("::")[0]
        if path not in ("", self.test.partition("::")[0]) and (folder.parent / path).is_file():
            raise InputError(
                f"{self.test} and {header.test} both claim {folder / self.own.file}. Rename one."
            )

    def _is_current(self, golden: Path, actual: Path) -> bool:
        try:
            return (
                _kind(read_header(golden)) == _kind(read_header(actual))
                and tensors_path(golden).exists() == tensors_path(actual).exists()
                and first_difference(golden, actual, self.tolerance) is None
            )
        except InputError:
            return False

    def _compare(self, golden: Path, actual: Path, remedy: str) -> None:
        if difference := first_difference(golden, actual, self.tolerance):
            raise InputError(f"{difference}\nIf the change is meant, {remedy}.")


def _kind(header: Header) -> tuple[object, ...]:
    """What comparing the events would not notice."""
    return header.test, header.form, header.covers, header.tensors, header.revisions, header.nested


def _holds(golden: Path, lines: bytes) -> bool:
    try:
        return golden.read_bytes() == lines
    except OSError:  # Reading its header will say why.
        return False
