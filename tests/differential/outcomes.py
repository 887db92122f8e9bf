"""What a program leaves behind on each side, and the first way in which the two differ."""

import faulthandler
import os
import pickle
import re

import numpy as np

import simamp
from simamp.strictness import strictly
from tests.differential.programs import PRELUDE


def outcome(paddle, lines):
    """The error that stopped it, or else all that can be seen of its tensors."""
    scope = {"paddle": paddle}
    exec(PRELUDE, scope)
    for number, line in enumerate(lines):
        try:
            exec(line, scope)
        except Exception as error:
            return {"error": f"{type(error).__name__} in line {number}"}
    found = {"error": None}
    for name in filter(re.compile(r"x\d+").fullmatch, list(scope)):
        x = scope[name]
        found[name] = x.numpy()
        # Paddle leaves a stray gradient on some tensors that an in-place op took off the leaves.
        if x.is_leaf or any(f"{name}.retain_grads" in line for line in lines):
            found[f"{name}.grad"] = _plain(x.grad)
        for member in ("stop_gradient", "is_leaf", "inplace_version"):
            found[f"{name}.{member}"] = getattr(x, member)
    return found | {f"seen[{index}]": _plain(x) for index, x in enumerate(scope["seen"])}


def _plain(x):
    return x.numpy() if hasattr(x, "numpy") else x


def apart(real, programs):
    """Each outcome, from another process, since Paddle crashes on some programs. Then None."""
    found = []
    while len(found) < len(programs):
        source, sink = os.pipe()
        if not (child := os.fork()):
            _send(sink, (outcome(real, lines) for lines in programs[len(found) :]))
        os.close(sink)
        with open(source, "rb") as file:
            while file.peek():
                found.append(pickle.load(file))
        if os.waitpid(child, 0)[1]:
            found.append(None)
    return found


def _send(sink, outcomes):
    try:
        faulthandler.disable()
        quiet = os.open(os.devnull, os.O_WRONLY)
        os.dup2(quiet, 1), os.dup2(quiet, 2)
        for each in outcomes:
            os.write(sink, pickle.dumps(each))
        os._exit(0)
    finally:
        os._exit(1)


def simulated(lines):
    from simamp import paddle

    with simamp.simulate("cpu"), strictly():
        return outcome(paddle, lines)


def difference(theirs, ours):
    for key in {**theirs, **ours}:
        a, b = theirs.get(key), ours.get(key)
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
            is_alike = (a.shape, a.dtype) == (b.shape, b.dtype)
            if is_alike and np.allclose(a, b, rtol=1e-4, atol=1e-5, equal_nan=True):
                continue
        elif type(a) is type(b) and a == b:
            continue
        return " ".join(f"{key} is {a} in Paddle, and {b} here".split())
    return None
