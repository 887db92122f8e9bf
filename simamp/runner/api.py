"""Running a script from a test."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from simamp.engine.odometer import ODOMETER
from simamp.engine.witness import is_watched_by_parent, tell_parent, witness
from simamp.errors import InputError
from simamp.golden.capture import current_capture
from simamp.golden.format import MAX_RANKS, MAX_SEED
from simamp.golden.store import new_header, switches_in
from simamp.loading.finder import FINDER
from simamp.runner.job import Job, require_script
from simamp.runner.launch import Options, launched


def run_ranks(
    script: str | os.PathLike[str],
    ranks: int = 2,
    *,
    device: str | os.PathLike[str] | None = None,
    args: Sequence[str | os.PathLike[str]] = (),
    seed: int = 0,
    strict: bool = False,
) -> list[str]:
    """Run `script` as so many ranks, and give what each printed.

    Raises `InputError`, naming the rank, if one fails or if their collective calls disagree.
    """
    _require_in_range("ranks", ranks, 1, MAX_RANKS)
    _require_in_range("seed", seed, 0, MAX_SEED)
    words = _as_words(args)
    require_script(script)
    here, found = Path.cwd(), witness().device_for(device)
    capture = current_capture()
    if capture is not None and not capture.wants("run_ranks"):
        capture = None
    if is_watched_by_parent():
        tell_parent("run_ranks")
    settings = {
        "args": words,
        "seed": seed,
        "ranks": ranks,
        "switches": switches_in(os.environ),
    }
    if capture is not None:
        settings |= capture.settings_for_included()
    ODOMETER.advance()
    header = new_header(found, here, script=os.fspath(script), **settings)
    source = FINDER.borrower.source.choice
    job = Job(
        header=header,
        root=str(here),
        script=header.script,
        folder=str(here),
        source=source,
        is_nested=True,
        is_strict=strict,
    )
    with launched(job, Options(record=capture is not None)) as launch:
        launch.finish()
        if capture is not None:
            capture.include(launch.recording())
        return [launch.output_of(rank) for rank in range(ranks)]


def _require_in_range(name: str, value: object, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise InputError(
            f"run_ranks: {name} must be a whole number from {low} to {high}, not {value!r}."
        )


def _as_words(args: Sequence[str | os.PathLike[str]]) -> tuple[str, ...]:
    if not isinstance(args, str):
        with suppress(TypeError):
            return tuple(os.fspath(arg) for arg in args)
    raise InputError(f"run_ranks: args must be a list of strings or paths, not {args!r}.")
