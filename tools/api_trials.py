"""Whether a name that is not built in can be borrowed, judged by trying it and reading its code."""

import inspect
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, suppress
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from simamp.errors import UnsupportedError
from tools.api_reach import bodies, is_absent, lacking_ops
from tools.isolation import forked, go_offline, simulating

SECONDS = 20
#: Their examples need several ranks or downloaded weights.
NOT_TRIED = ("distributed", "vision.models")
TENSOR_FUNCTIONS = ("", "Tensor", "linalg", "nn.functional")
OUTSIDE = re.compile(r"http|download|subprocess|spawn|multiprocessing|paddle\.vision\.datasets")


class Verdict(NamedTuple):
    #: "ran", "unconfirmed" or "lacking".
    kind: str
    #: The ops that its code mentions and simamp lacks.
    needs: tuple[str, ...] = ()


def verdicts(built_in: dict[str, list[str]]) -> dict[str, dict[str, Verdict]]:
    """For every other public function, class and property of real Paddle in these namespaces."""
    namespaces = list(built_in)
    go_offline()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        result = Path(folder, "result.json")
        examples = forked(partial(_examples, namespaces), result, 120)
        with simulating("a100"):
            return {
                space: {
                    name: _verdict(space, name, code, result)
                    for name, code in examples[space].items()
                    if name not in built_in[space]
                }
                for space in namespaces
            }


def _find(path: str) -> Any:
    return reduce(getattr, filter(None, path.split(".")), import_module("paddle"))


def _examples(namespaces: list[str]) -> dict[str, dict[str, str]]:
    """The code in each name's docstring, read from real Paddle."""
    found = {space: dict[str, str]() for space in namespaces}
    for space in namespaces:
        home = _find(space)
        for name in dir(home) if inspect.isclass(home) else getattr(home, "__all__", ()):
            value = getattr(home, name, None)
            if name[0] != "_" and (callable(value) or inspect.isdatadescriptor(value)):
                lines = re.findall(r"^\s*(?:>>>|\.\.\.) (.*)", inspect.getdoc(value) or "", re.M)
                found[space][name] = "\n".join(lines)
    return found


def _verdict(space: str, name: str, example: str, result: Path) -> Verdict:
    try:
        value = _find(f"{space}.{name}")
    except (AttributeError, UnsupportedError):
        return Verdict("lacking")
    if is_absent(value):
        return Verdict("lacking")
    needs = tuple(sorted(lacking_ops(value)))
    outcomes = set()
    for trial in _trials(space, value, example):
        outcome = forked(partial(_outcome, trial, value if needs else None), result, SECONDS)
        if outcome.get("is") == "ran":
            return Verdict("ran", needs)
        outcomes.add(outcome.get("is"))
    return Verdict("lacking" if needs or "lacking" in outcomes else "unconfirmed", needs)


def _trials(space: str, value: Any, example: str) -> Iterator[Callable[[], object]]:
    if example and not space.startswith(NOT_TRIED) and not OUTSIDE.search(example):
        yield partial(exec, example, {"__name__": "__main__"})
    # Many have no example, or one with complex numbers although they take real ones too.
    if space in TENSOR_FUNCTIONS and inspect.isfunction(value):
        yield partial(_call_on_real_tensors, value)


def _call_on_real_tensors(function: Callable[..., object]) -> None:
    rand = _find("rand")
    for shapes in ([[2, 2]], [[2]], [[2, 2], [2, 2]]):
        with suppress(TypeError, ValueError, AssertionError):
            function(*map(rand, shapes))
            return
    raise TypeError("it takes other arguments")


def _outcome(trial: Callable[[], object], must_enter: object) -> dict[str, str]:
    """Some examples never call their subject, which matters if it mentions a lacking op."""
    own, entered = {function.__code__ for function in bodies(must_enter)}, set()
    if own:
        sys.setprofile(lambda frame, *_: entered.add(frame.f_code))
    try:
        trial()
    except Exception as error:
        return {"is": "lacking" if "simamp lacks" in str(error) else "failed"}
    return {"is": "ran" if not own or own & entered else "skipped"}
