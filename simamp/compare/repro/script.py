"""The text of `repro.py`, around the lines that run the op."""

from collections.abc import Mapping, Sequence
from textwrap import indent

_OPENING = '''\
"""Runs {label} alone, on inputs for which two devices differ, and says whose results it gets."""

from pathlib import Path

import numpy as np
import paddle

# bfloat16 is stored as uint16, which is how Paddle takes it.
INPUTS = np.load(Path(__file__).with_name("inputs.npz"))
RESULTS = np.load(Path(__file__).with_name("results.npz"))
SIDES = {sides!r}
'''
_CLOSING = '''\
def load(key):
    return paddle.to_tensor(INPUTS[key])


def part(result, *indices):
    """None for an output that this build of Paddle keeps to itself."""
    for index in indices:
        has_it = isinstance(result, (list, tuple)) and index < len(result)
        result = result[index] if has_it else None
    return result


def gradients(outputs, dys, inputs, create_graph=False):
    outputs, dys = zip(*((y, dy) for y, dy in zip(outputs, dys) if dy is not None))
    wanted = [x for x in inputs if x is not None]
    found = paddle.grad(outputs, wanted, dys, create_graph=create_graph, allow_unused=True)
    found = iter(paddle.zeros_like(x) if dx is None else dx for x, dx in zip(wanted, found))
    return [None if x is None else next(found) for x in inputs]


def numbers(array):
    if array.dtype == np.uint16:
        array = (array.astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float64) if array.dtype.kind == "f" else array


def verdict(outputs, side):
    """The distance is the largest difference in an output, over its largest stored value."""
    unlike, total, distance, note, is_compared = 0, 0, 0.0, "", False
    for slot, output in enumerate(outputs):
        if output is None or f"{side}_y{slot}" not in RESULTS:
            continue
        ours, stored = output.numpy(), RESULTS[f"{side}_y{slot}"]
        if stored.size and not ours.size:  # Paddle leaves some optional outputs empty.
            continue
        if ours.size != stored.size:
            return f"has another size in output {slot} than {SIDES[side]}"
        if ours.dtype != stored.dtype:
            note = ", in another dtype"
        is_compared, a, b = True, numbers(ours).ravel(), numbers(stored).ravel()
        differs = (a != b) & ((a == a) | (b == b))
        unlike, total = unlike + int(differs.sum()), total + a.size
        if differs.any():
            scale = np.abs(b[np.isfinite(b)].astype(np.float64)).max(initial=0) or 1
            gaps = np.abs(a[differs].astype(np.float64) - b[differs])
            distance = max(distance, np.where(np.isnan(gaps), np.inf, gaps).max() / scale)
    if not is_compared:
        return f"gives no output to compare with {SIDES[side]}"
    if not unlike:
        return f"equals {SIDES[side]}{note}"
    return f"is {distance:.3g} from {SIDES[side]}: {unlike} of {total} values differ"


def main():
    for title, way in WAYS:
        print(f"{title}, on {paddle.get_device()}:")
        try:
            outputs = way()
        except RuntimeError as error:  # Such as a kernel that this machine lacks.
            print(f"  fails: {error}")
            continue
        for side in SIDES:
            print(f"  {verdict(outputs, side)}")


if __name__ == "__main__":
    main()
'''


def script(label: str, sides: Mapping[str, str], ways: Sequence[tuple[str, list[str]]]) -> str:
    """Each way has a title, and the lines that leave its outputs in `y`."""
    names = ["run"] if len(ways) == 1 else [f"run_as_{side}" for side in sides]
    functions = [
        f"def {name}():\n" + indent("\n".join([*lines, "return y\n"]), "    ")
        for name, (_, lines) in zip(names, ways, strict=True)
    ]
    listed = (f"({title!r}, {name})" for name, (title, _) in zip(names, ways, strict=True))
    opening = _OPENING.format(label=label, sides=dict(sides))
    return "\n\n".join([opening, *functions, f"WAYS = [{', '.join(listed)}]\n", _CLOSING])
