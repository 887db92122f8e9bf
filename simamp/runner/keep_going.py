"""`simamp run --keep-going`: noting what a script lacks, and running on with stand-ins."""

import builtins
import sys
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from simamp.engine.mismatch import is_users
from simamp.errors import InputError, UnsupportedError
from simamp.framework import lacking
from simamp.framework.tensor import Tensor
from simamp.golden.capture import current_capture
from simamp.loading.state import is_loading
from simamp.runner.guards import KEEPER, GuardingFinder, guarded
from simamp.runner.stream import users_lines

# A loop may wait for a result that will never come.
_MOST_MEETINGS = 1000


class _Anything:
    """Stands in where no tensor can."""

    def _itself(self, *arguments: object, **keywords: object) -> Self:
        return self

    def __getattr__(self, name: str) -> Self:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *arguments: object, **keywords: object) -> object:
        return _stand_in((*arguments, *keywords.values()))

    def __iter__(self) -> Iterator[Self]:
        yield self

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (_Anything,)

    def __format__(self, format_spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return "<lacking>"

    __getitem__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _itself
    __truediv__ = __rtruediv__ = __neg__ = __enter__ = _itself

    def __exit__(self, *error: object) -> None:
        pass


def _stand_in(inputs: Iterable[object]) -> object:
    """Most results have the shape and dtype of the first tensor that went into them."""
    return next((value for value in inputs if isinstance(value, Tensor)), _Anything())


class KeepGoing:
    """Appends its findings to `report` at once, so that they outlive any end of the process."""

    def __init__(self, report: Path) -> None:
        self._report = report
        self._met: Counter[str] = Counter()

    def run(self, script: str) -> None:
        setattr(builtins, KEEPER, self)
        lacking.STAND_IN.append(self._overlook)
        GuardingFinder().install()
        sys.modules["__main__"] = main = ModuleType("__main__")
        main.__file__ = script
        exec(guarded(script), vars(main))

    def _overlook(self, error: UnsupportedError, inputs: Iterable[object]) -> object:
        if is_loading() or current_capture() is not None:
            raise error
        self._note(str(error))
        return _stand_in(inputs)

    def skips(self, is_tried: bool) -> bool:
        """Whether to go on after the error in hand. With `is_tried`, the user may expect it."""
        error = sys.exception()
        assert error is not None
        if isinstance(error, InputError) or current_capture() is not None:
            return False
        if isinstance(error, UnsupportedError):
            if is_tried and isinstance(error, AttributeError | ImportError):
                return False
            self._note(str(error))
            return True
        if not self._met or is_tried or not _may_follow_from_a_stand_in(error):
            return False
        self._note(f"skipped, after {type(error).__name__}: {error}")
        return True

    def stand_in_among(self, names: list[str]) -> Any:
        """For the results of a skipped statement, which reads `names`."""
        frame = sys._getframe(1)
        return _stand_in(map({**frame.f_globals, **frame.f_locals}.get, names))

    def _note(self, what: str) -> None:
        finding = ": ".join([*users_lines()[:1], what.partition("\n")[0]])
        self._met[finding] += 1
        if self._met[finding] == 1:
            with self._report.open("a", errors="backslashreplace") as file:
                print(finding, file=file)
        elif self._met[finding] > _MOST_MEETINGS:
            raise InputError(f"stopped, having gone past this line {_MOST_MEETINGS} times.")


def _may_follow_from_a_stand_in(error: BaseException) -> bool:
    """Errors that the user's own code raises may be part of how it works."""
    *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
    is_about_values = isinstance(error, AssertionError | TypeError | ValueError)
    return is_about_values or not (is_users(innermost) or isinstance(error, StopIteration))
