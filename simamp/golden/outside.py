"""Noticing work that no recording can hold: that of child processes, and of real Paddle."""

import functools
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from simamp.engine.witness import TELLTALE

# Python runs this as a child starts. It then runs whichever `sitecustomize` this one has hidden.
_STARTUP = f"""\
import os, sys

class Telltale:
    @staticmethod
    def find_spec(name, path, target=None):
        if name == "paddle":
            try:
                with open(os.environ[{TELLTALE!r}], "x") as file:
                    file.write("imported `paddle`, which is not simamp's there")
            except (KeyError, OSError):
                pass

sys.meta_path.insert(0, Telltale)
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this
"""


class Children:
    """The processes that are started while `watched` is in force."""

    def __init__(self, folder: Path) -> None:
        self._telltale, self._startup = folder / "telltale", folder / "startup"
        self._earlier = set(multiprocessing.active_children())
        self._startup.mkdir()
        (self._startup / "sitecustomize.py").write_text(_STARTUP)

    @contextmanager
    def watched(self) -> Iterator[None]:
        before = os.environ.get("PYTHONPATH")
        ours = os.pathsep.join(filter(None, (str(self._startup), before)))
        os.environ["PYTHONPATH"] = ours
        try:
            with _telltale(str(self._telltale)), _in_every_environment():
                yield
        finally:
            if os.environ.get("PYTHONPATH") == ours:
                _set("PYTHONPATH", before)

    def unwatched(self) -> AbstractContextManager[None]:
        return _telltale(None)

    def wait(self, seconds: float) -> None:
        """For those that Python would wait for as it exits."""
        for child in set(multiprocessing.active_children()) - self._earlier:
            if not child.daemon:
                child.join(seconds)

    def work(self) -> str | None:
        """What one of them did, as the rest of a sentence."""
        with suppress(FileNotFoundError):
            return self._telltale.read_text() or "ran an op"
        return None


@contextmanager
def _telltale(path: str | None) -> Iterator[None]:
    before = os.environ.get(TELLTALE)
    _set(TELLTALE, path)
    try:
        yield
    finally:
        _set(TELLTALE, before)


@contextmanager
def _in_every_environment() -> Iterator[None]:
    """Also tell a child whose environment the program builds from scratch."""
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def told(*arguments: Any, env: Mapping[str, str] | None = None, **keywords: Any) -> None:
        if env is not None:
            ours = {name: os.environ[name] for name in (TELLTALE,) if name in os.environ}
            keywords["env"] = {**ours, **env}
        start(*arguments, **keywords)

    setattr(subprocess.Popen, "__init__", told)  # noqa: B010
    try:
        yield
    finally:
        setattr(subprocess.Popen, "__init__", start)  # noqa: B010


def _set(variable: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(variable, None)
    else:
        os.environ[variable] = value


class RealPaddle:
    """Its library has run if it has allocated a tensor. Importing it allocates none."""

    def __init__(self) -> None:
        self._has_run = False
        self._forget()

    def has_run(self) -> bool:
        return self._has_run or self._peak() > self._baseline

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        self._has_run = self.has_run()
        try:
            yield
        finally:
            self._forget()

    def _forget(self) -> None:
        if library := _library():
            library.host_memory_stat_reset_peak_value("Allocated", 0)
        self._baseline = self._peak()

    @staticmethod
    def _peak() -> int:
        library = _library()
        return library.host_memory_stat_peak_value("Allocated", 0) if library else 0


def _library() -> Any:
    module = sys.modules.get("paddle.base.libpaddle")
    is_real = module is not None and not module.__name__.startswith("simamp.")
    return module if is_real and hasattr(module, "host_memory_stat_reset_peak_value") else None
