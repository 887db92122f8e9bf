"""Finding a function, a layer or an optimizer by the name that a script would use."""

import ast
from contextlib import suppress
from functools import reduce
from typing import Any

from simamp import paddle
from simamp.errors import InputError, UnsupportedError
from simamp.loading.finder import FINDER

#: Where a name may start, the last three being for a bare one such as `Conv2D`.
_ROOTS = ("", "nn.functional.", "nn.", "optimizer.")


def parsed(text: str) -> tuple[str, dict[str, Any]]:
    """`F.pad(mode="reflect")` as its path and its keywords."""
    path, bracket, _ = text.partition("(")
    if not bracket:
        return path, {}
    with suppress(SyntaxError, ValueError, TypeError):
        call = ast.parse(text, mode="eval").body
        if isinstance(call, ast.Call) and not call.args and all(k.arg for k in call.keywords):
            return path, {str(k.arg): ast.literal_eval(k.value) for k in call.keywords}
    raise InputError(f"{text}: give only keywords with plain values, as in F.pad(mode='reflect').")


def find(path: str) -> Any:
    """None if Paddle has no such name."""
    path = path.removeprefix("paddle.")
    if path.startswith("F."):
        path = f"nn.functional{path[1:]}"
    for root in _ROOTS[:1] if "." in path else _ROOTS:
        try:
            return reduce(getattr, f"{root}{path}".split("."), paddle)
        except (AttributeError, UnsupportedError):
            continue
    return None


def searched() -> str:
    """Where `find` looks, for an error."""
    if problem := FINDER.borrower.source.problem:
        return f"simamp's built-in API, and nothing can be borrowed: {problem.rstrip('.')}"
    return "Paddle's API"


def neighbours(path: str) -> list[str]:
    """The names that `path` may be a slip for."""
    parent = path.rpartition(".")[0]
    homes = ["Tensor", "optimizer", "nn", "paddle", "F", parent]  # The later, the likelier.
    modules = {"F": paddle.nn.functional, "paddle": paddle}
    return [
        f"{home}.{name}"
        for home in filter(None, homes)
        for name in dir(modules.get(home) or find(home))
        if not name.startswith("_") and f"{home}.{name}" != path
    ]
