"""The first release's public names and signatures, and how today's fall short of them.

`signatures.jsonl` has a line for each object: its paths, its parameters and, for a class, its
public bases and its members. Paths under `simamp.paddle` are those that real Paddle also has.
"""

import inspect
import json
from functools import reduce
from importlib import import_module
from pathlib import Path

STORED = Path(__file__).with_name("signatures.jsonl")
KINDS = inspect.Parameter


def resolve(path):
    def child(parent, name):
        if inspect.ismodule(parent) and not hasattr(parent, name):
            return import_module(f"{parent.__name__}.{name}")
        return getattr(parent, name)

    first, *rest = path.split(".")
    return reduce(child, rest, import_module(first))


def aliases(function):
    """The other spellings of keywords, which wrappers take and signatures do not show."""
    while inspect.isfunction(function):
        yield from inspect.getclosurevars(function).nonlocals.get("aliases", ())
        function = getattr(function, "__wrapped__", None)


def parameters(value):
    """As they are written, but with `*x` and `**` nameless, and `/` or `.` before a name that is
    only positional or only a keyword. None for what has no signature."""
    try:
        declared = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None

    def written(p):
        if p.kind in (KINDS.VAR_POSITIONAL, KINDS.VAR_KEYWORD):
            return "*" if p.kind is KINDS.VAR_POSITIONAL else "**"
        only = {KINDS.POSITIONAL_ONLY: "/", KINDS.KEYWORD_ONLY: "."}.get(p.kind, "")
        plain = p.default is None or type(p.default) in (bool, int, float, str)
        default = "" if p.default is p.empty else f"={p.default!r}" if plain else "=..."
        return only + p.name + default

    function = value.__init__ if inspect.isclass(value) else value
    return [*map(written, declared), *(f".{alias}=..." for alias in aliases(function))]


def differences(then, now):
    """Why some call that fitted `then` would fail, or mean something else, with `now`."""

    def positional(written):
        return [p.partition("=")[0].lstrip("/") for p in written if p[0] not in ".*"]

    def defaults(written):
        return dict(p.lstrip("/.").partition("=")[::2] for p in written if p[0] != "*")

    old, new = defaults(then), defaults(now)
    renamed = dict(zip(positional(then), positional(now), strict=False))
    yield from (f"takes no {star}" for star in ("*", "**") if star in then and star not in now)
    for name in positional(then):
        if name not in renamed and "*" not in now:
            yield f"takes no {name} by position"
        elif renamed.get(name, name) != name and name in positional(now):
            yield f"has moved {name}"
    keywords = defaults(p for p in now if p[0] != "/")
    for name in defaults(p for p in then if p[0] != "/").keys() - {"self"}:
        if name not in keywords and "**" not in now:
            yield f"takes no keyword {name}"
    required = {renamed.get(name, name) for name in old if not old[name]}
    if "*" not in then:
        yield from (f"requires {name}" for name in new if not new[name] and name not in required)
    for name in old.keys() & new.keys():
        if old[name] not in ("", "...") and new[name] not in ("", "...", old[name]):
            yield f"has {name}={new[name]} for {old[name]}"


def breaks():
    entries = [json.loads(line) for line in STORED.read_text().splitlines()]
    by_path = {entry["paths"][0]: entry for entry in entries}
    for entry in entries:
        expected = {"": entry.get("parameters")}
        for owner in (*(by_path[base] for base in reversed(entry.get("bases", ()))), entry):
            expected |= {f".{name}": then for name, then in owner.get("members", {}).items()}
        for path in entry["paths"]:
            for suffix, then in expected.items():
                yield from (f"{path}{suffix} {why}" for why in _compared(path + suffix, then))


def _compared(path, then):
    try:
        value = resolve(path)
    except (AttributeError, ImportError):
        return ["is gone"]
    if then is None:
        return []
    if not callable(value):
        return ["cannot be called"]
    now = parameters(value)
    return [] if now is None else differences(then, now)
