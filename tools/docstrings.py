"""Runs the wheel's docstring examples on real Paddle, then on simamp's cpu, and compares.

    python -m tools.docstrings paddle
    python -m tools.docstrings simamp

Results are kept, so a later run does only what is new, and on simamp what did not agree.
See docs/model-zoo.md for the method.
"""

import argparse
import ast
import gc
import inspect
import json
import pickle
import random
import re
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, chdir, nullcontext
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np

from tools.isolation import forked, go_offline, read, simulating

PACKAGES = [
    "nn",
    "nn.functional",
    "nn.initializer",
    "nn.utils",
    "optimizer",
    "optimizer.lr",
    "io",
    "linalg",
    "vision",
    "vision.transforms",
    "vision.ops",
    "vision.models",
    "metric",
    "amp",
    "amp.debugging",
    "autograd",
]
SAMPLERS = [
    "rand",
    "randn",
    "randint",
    "randperm",
    "uniform",
    "normal",
    "standard_normal",
    "empty",
    "empty_like",
]
#: One is too few: a draw with few outcomes, as fractional pooling's, may repeat by chance.
OTHER_SEEDS = (2, 3, 4)
#: Relative, and as a share of the largest element.
TOLERANCES = {"float16": 1e-2, "bfloat16": 2e-2}


def examples(paddle):
    """The code in the docstring of each public name, and of each method of Tensor, once."""
    owners = {"paddle": paddle} | {p: import_module(f"paddle.{p}") for p in PACKAGES}
    members = [(path, o, name) for path, o in owners.items() for name in o.__all__]
    members += [("Tensor", paddle.Tensor, name) for name in dir(paddle.Tensor) if name[0] != "_"]
    names = {}
    for path, owner, name in members:
        text = inspect.getdoc(getattr(owner, name, None)) or ""
        code = "\n".join(re.findall(r"^\s*(?:>>>|\.\.\.) (.*)", text, re.MULTILINE))
        if ">>>" in text:
            names.setdefault(code, f"{path}.{name}")
    return {name: code for code, name in names.items()}


class Run:
    """An example's run. Given `draws`, those replace its random tensors and first weights."""

    def __init__(self, paddle, name, code, seed, draws=None):
        self.paddle, self.seen, self.draws = paddle, [], []
        self._given = None if draws is None else iter(draws)
        paddle.seed(seed)
        random.seed(0)
        np.random.seed(0)
        drawing = [(paddle, sampler) for sampler in SAMPLERS]
        drawing.append((paddle.Tensor, "new_empty"))
        if "initializer" not in name:
            drawing += [(paddle, "create_parameter"), (paddle.nn.Layer, "create_parameter")]
        with ExitStack() as stack:
            stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory())))
            stack.enter_context(paddle.utils.unique_name.guard())
            stack.enter_context(
                mock.patch.object(paddle, "seed", partial(_reseed, paddle.seed, seed))
            )
            for owner, function in drawing:
                fed = self._fed(getattr(owner, function), is_weight="parameter" in function)
                stack.enter_context(mock.patch.object(owner, function, fed))
            self._execute(code)

    def _execute(self, code):
        """Sees what each statement prints, evaluates or assigns, and every variable at the end."""
        names = {"__name__": "__main__", "print": lambda *values, **_: self._see(values)}
        for statement in ast.parse(code).body:
            if isinstance(statement, ast.Expr):
                self._see(eval(ast.unparse(statement), names))
                continue
            exec(ast.unparse(statement), names)
            for target in getattr(statement, "targets", ()):
                self._see([names.get(n.id) for n in ast.walk(target) if isinstance(n, ast.Name)])
        self._see([value for name, value in names.items() if not name.startswith("__")])

    def _fed(self, draw, is_weight):
        def fed(*arguments, **keywords):
            tensor = draw(*arguments, **keywords)
            is_examples = is_weight or sys._getframe(1).f_globals["__name__"] == "__main__"
            if not (is_examples and _has_values(self.paddle, tensor)):
                return tensor
            drawn = tensor.numpy() if self._given is None else next(self._given)
            self.draws.append(drawn)
            is_constant = is_weight and drawn.size > 1 and (drawn == drawn.flat[0]).all()
            if self._given is not None and not is_constant:
                tensor.set_value(drawn)
            return tensor

        return fed

    def _see(self, value):
        if isinstance(value, tuple) and hasattr(value, "_fields"):  # Paddle's may be opaque.
            value = [item for item in value if isinstance(item, self.paddle.Tensor)]
        if isinstance(value, dict):
            value = list(value.values())
        if isinstance(value, list | tuple):
            for item in value:
                self._see(item)
        elif _has_values(self.paddle, value):
            dtype = str(value.dtype).rpartition(".")[2]
            array = value.numpy()
            if dtype == "bfloat16":
                array = (array.view("u2").astype("u4") << 16).view("f4")
            self.seen.append((dtype, array))
        elif isinstance(value, np.ndarray | np.generic | int | float):
            array = np.array(value)
            self.seen += [(array.dtype.name, array)] if array.dtype.kind in "biufc" else []


def _reseed(reseed, offset, seed):
    return reseed(seed + offset)


def _has_values(paddle, value):
    is_eager = paddle.in_dynamic_mode() and isinstance(value, paddle.Tensor)
    return is_eager and (value._is_initialized() or 0 in value.shape)


def on_paddle(paddle, name, code, saved):
    """Runs with other seeds show which values stay random after the feeding."""
    first = Run(paddle, name, code, 1)

    def changes(seed):
        paddle.disable_static()
        return difference(Run(paddle, name, code, seed, first.draws).seen, first.seen)

    is_random = any(map(changes, OTHER_SEEDS))
    saved.write_bytes(pickle.dumps((first.seen, first.draws, is_random)))
    return {"ran": True}


def on_simamp(paddle, name, code, saved):
    theirs, draws, is_random = pickle.loads(saved.read_bytes())
    ours = Run(paddle, name, code, 1, draws).seen
    if problem := difference(ours, theirs, compares_values=not is_random):
        return {"differs": problem}
    if is_random or not theirs:
        return {"agrees": "in shapes and dtypes, being random" if theirs else "shows no number"}
    return {"agrees": "in values, fed the same draws" if draws else "in values"}


def difference(ours, theirs, compares_values=True):
    for (kind, x), (their_kind, y) in zip(ours, theirs, strict=False):
        if (kind, x.shape) != (their_kind, y.shape):
            return f"{kind}{list(x.shape)} for {their_kind}{list(y.shape)}"
        share = TOLERANCES.get(kind, 1e-4) if y.dtype.kind in "fc" else 0
        largest = float(np.abs(y[np.isfinite(y)]).max(initial=0))
        if compares_values and not np.allclose(x, y, share, share * largest, equal_nan=True):
            return f"{x.ravel()[:4]} for {y.ravel()[:4]}"
    return f"{len(ours)} values for {len(theirs)}" if len(ours) != len(theirs) else ""


def survey(options):
    import paddle

    folder, listing = options.results, options.results / "examples.json"
    if options.on == "paddle":
        folder.mkdir(parents=True, exist_ok=True)
        listing.write_text(json.dumps(examples(paddle)))
    for name in read(listing):  # Borrowed once, and not in each fork.
        reduce(
            lambda owner, part: getattr(owner, part, None),
            name.removeprefix("paddle.").split("."),
            paddle,
        )
    gc.freeze()
    tally = Counter()
    for name, code in read(listing).items():
        result, saved = folder / f"{name}.{options.on}.json", folder / f"{name}.pickle"
        if options.on == "simamp" and not saved.exists():
            continue
        found = read(result)
        is_due = found is None or (options.on == "simamp" and "agrees" not in found)
        if is_due and re.search(options.only, name):
            work = on_paddle if options.on == "paddle" else on_simamp
            found = forked(partial(work, paddle, name, code, saved), result, options.seconds)
            print(name, found, flush=True)
        found = found or {"not run": True}
        tally[found.get("agrees") or next(iter(found))] += 1
    print(dict(tally))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("on", choices=["paddle", "simamp"])
    parser.add_argument(
        "--results", type=lambda text: Path(text).resolve(), default="build/examples"
    )
    parser.add_argument("--only", default="", help="a pattern for the names to run")
    parser.add_argument("--seconds", type=int, default=120, help="of CPU time for each example")
    options = parser.parse_args()
    go_offline()
    with simulating("cpu") if options.on == "simamp" else nullcontext():
        survey(options)
