"""Finding the Paddle source to borrow from, and telling whether it is fit for that."""

import os
import re
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from msgspec import Struct, structs

from simamp.errors import InputError, suggest

VERSION = "3.3.1"
#: A checkout has no version until it is built, and a build from an untagged commit says 0.0.0.
UNVERSIONED = "unversioned"
HOW_TO_GET = (
    f"Install simamp's `paddle` extra (pip install paddlepaddle=={VERSION}), or give that "
    "release's python/paddle folder as --paddle-source or SIMAMP_PADDLE_SOURCE."
)
_LANDMARKS = ("__init__.py", "base/framework.py", "nn/layer/layers.py", "tensor/math.py")
_AMP = "paddle.amp"
# Only simamp's versions of these heed `--set amp.KEY`.
_OVERRIDABLE = (
    "paddle.amp.auto_cast",
    "paddle.amp.grad_scaler",
    "paddle.static.amp.decorator",
    "paddle.static.amp.fp16_lists",
)
# These are the Python side of the compiled library, whose place simamp takes.
_SEAM = ("base", "framework", "pir", "_C_ops", "_legacy_C_ops", "_pir_ops")


class Choice(Struct, frozen=True):
    """What the user asked for. Folders are absolute, and empty for the default."""

    folder: str = ""
    prefer: tuple[str, ...] = ()
    #: A copy of the `amp` package alone.
    amp: str = ""

    @property
    def has_built_in_amp(self) -> bool:
        return self == self.with_built_in_amp()

    def with_built_in_amp(self) -> "Choice":
        prefer = (p for p in self.prefer if not any(is_within(m, p) for m in _OVERRIDABLE))
        return structs.replace(self, prefer=tuple(prefer), amp="")


class Borrowing:
    """The version of the source that a Machine has used, if it has used any."""

    version = ""


def choose(
    folder: str | Path | None = None, prefer: Iterable[str] = (), amp: str | Path | None = None
) -> Choice:
    """From the options and the environment. Raises if they name no usable source."""
    option = "--paddle-source" if folder else "SIMAMP_PADDLE_SOURCE"
    folder = folder or os.environ.get("SIMAMP_PADDLE_SOURCE")
    if folder and (problem := _why_unfit(Path(folder))):
        raise InputError(f"{option} {folder}: {problem}")
    for name in ("__init__.py", "auto_cast.py", "grad_scaler.py") if amp else ():
        if not Path(amp or "", name).is_file():
            raise InputError(
                f"--amp-source {amp}: there is no {name} in it. Give a copy of python/paddle/amp."
            )
    packages = tuple(name.strip() for names in prefer for name in names.split(","))
    choice = Choice(_absolute(folder), packages, _absolute(amp))
    for package in packages:
        Source(choice).require_preferable(package)
    return choice


class Source:
    def __init__(self, choice: Choice) -> None:
        self.choice = choice
        self._files: dict[str, Path | None] = {}

    @cached_property
    def _candidate(self) -> Path | None:
        if named := self.choice.folder or os.environ.get("SIMAMP_PADDLE_SOURCE"):
            return Path(named).resolve()
        wheels = (Path(entry, "paddle").absolute() for entry in sys.path)
        return next((wheel for wheel in wheels if os.path.isfile(_version_file(wheel))), None)

    @cached_property
    def problem(self) -> str:
        """Why nothing can be borrowed, and how to fix that. Empty if all is well."""
        if self._candidate is None:
            return f"no Paddle is installed. {HOW_TO_GET}"
        problem = _why_unfit(self._candidate)
        return problem and f"{self._candidate} will not do: {problem}"

    @cached_property
    def version(self) -> str:
        return _version(self._candidate) if self._candidate and not self.problem else UNVERSIONED

    def prefers(self, module: str) -> bool:
        packages = (*self.choice.prefer, _AMP) if self.choice.amp else self.choice.prefer
        return any(is_within(module, package) for package in packages)

    @property
    def options(self) -> str:
        """All that made modules preferred."""
        given = [f"--prefer-source {package}" for package in self.choice.prefer]
        return " ".join([*given, self.option_for(_AMP)] if self.choice.amp else given)

    def option_for(self, module: str) -> str:
        """The option that made `module` preferred, as the user would recognize it."""
        if self.choice.amp and is_within(module, _AMP):
            return f"--amp-source {self.choice.amp}"
        return f"--prefer-source {next(p for p in self.choice.prefer if is_within(module, p))}"

    def path_of(self, module: str) -> Path | None:
        """A module's file. For a package that is its `__init__.py`, which need not exist."""
        if module not in self._files:
            self._files[module] = self._look_for(module)
        return self._files[module]

    def _look_for(self, module: str) -> Path | None:
        parts = module.split(".")
        if self.choice.amp and is_within(module, _AMP):
            folder, inner = Path(self.choice.amp), parts[2:]
        elif self._candidate is None or self.problem:
            return None
        else:
            folder, inner = self._candidate, parts[1:]
        return module_file(folder.joinpath(*inner)) if inner else folder / "__init__.py"

    def require_preferable(self, package: str) -> None:
        if self.problem or self._candidate is None:
            raise InputError(f"--prefer-source {package} needs Paddle's source: {self.problem}")
        root, _, rest = package.partition(".")
        if package == "paddle" or (root == "paddle" and rest.partition(".")[0] in _SEAM):
            raise InputError(
                f"--prefer-source {package}: this holds the bindings of Paddle's compiled library, "
                "whose place simamp takes. Name a package such as paddle.optimizer."
            )
        is_dotted_name = all(map(str.isidentifier, package.split(".")))
        if root != "paddle" or not is_dotted_name or self.path_of(package) is None:
            known = [f"paddle.{path.parent.name}" for path in self._candidate.glob("*/__init__.py")]
            raise InputError(
                f"--prefer-source {package}: {self._candidate} has no such package."
                f"{suggest(package, known)} Name one such as paddle.optimizer."
            )


def module_file(stem: Path) -> Path | None:
    """Names are matched in case on every file system, or `paddle.Tensor` would be a package."""
    siblings = os.listdir(stem.parent) if os.path.isdir(stem.parent) else []
    if stem.name in siblings and any(stem.rglob("*.py")):
        return stem / "__init__.py"
    return stem.with_name(f"{stem.name}.py") if f"{stem.name}.py" in siblings else None


def _why_unfit(folder: Path) -> str:
    if not os.path.isdir(folder):
        return "there is no such folder. Give Paddle's python/paddle folder."
    if (version := _version(folder)) not in (VERSION, UNVERSIONED):
        return f"it is Paddle {version}, and simamp models {VERSION}. {HOW_TO_GET}"
    missing = next((name for name in _LANDMARKS if not os.path.isfile(folder / name)), None)
    if missing is None:
        return ""
    inner = (folder / "python" / "paddle", folder / "paddle")
    meant = next((path for path in inner if os.path.isfile(path / _LANDMARKS[1])), None)
    fix = meant or "the python/paddle folder of a checkout, or the paddle folder of a wheel"
    return f"it is not Paddle's Python package, since it has no {missing}. Give {fix}."


def _version_file(folder: Path) -> Path:
    return folder / "version" / "__init__.py"


def _version(folder: Path) -> str:
    try:
        text = _version_file(folder).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return UNVERSIONED
    found = re.search(r"""^full_version\s*=\s*['"](.+?)['"]""", text, re.MULTILINE)
    return found[1] if found and found[1] != "0.0.0" else UNVERSIONED


def is_within(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")


def _absolute(folder: str | Path | None) -> str:
    return str(Path(folder).resolve()) if folder else ""
