"""The plan by which a library walks K in a matrix product, and how one is carried out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_args

import numpy as np

from simamp.arithmetic.formats import Array, DType, canonical, quietly
from simamp.arithmetic.rounding import round_to

#: ``chain(a, b, c, step)`` is ``a @ b + c`` as one running float32 sum along K, `step` products
#: at a time. It broadcasts like np.matmul. A step of 1 is a fused multiply-add.
Chain = Callable[[Array, Array, Array | None, int], Array]

# How many partial sums to hold at a time.
_HELD = 1 << 20


@dataclass(frozen=True)
class Plan:
    """Written as its fields that differ from the default: ``step=16 chunk=256 partials=half``."""

    #: Products to a step of the matrix unit. 1 is no matrix unit, but fused multiply-adds.
    step: int = 1
    #: K is cut into runs of this length, each summed from zero. 0 leaves it whole.
    chunk: int = 0
    #: A run's first `length % tile` products go first, and steps start afresh after them.
    tile: int = 0
    #: `half` rounds each run to the tensor's dtype, and `serial` the total before each next run.
    partials: Literal["float32", "half", "serial"] = "float32"
    #: Whether the bias joins the first run or the total.
    bias: Literal["last", "first"] = "last"

    def __post_init__(self) -> None:
        for field in fields(self):
            value, least = getattr(self, field.name), field.default
            if choices := get_args(field.type):
                if value not in choices:
                    raise ValueError(f"{field.name} is {value}. Make it {' or '.join(choices)}")
            elif not isinstance(value, int) or value < least:  # type: ignore[operator]
                raise ValueError(f"{field.name} is {value}. Make it a whole number from {least} up")

    def __str__(self) -> str:
        changed = [f.name for f in fields(self) if getattr(self, f.name) != f.default]
        return " ".join(f"{name}={getattr(self, name)}" for name in changed or ["step"])

    @classmethod
    def parse(cls, text: str) -> Self:
        """The inverse of `str`. Raises a ValueError that names what is wrong."""
        names = [field.name for field in fields(cls)]
        given: dict[str, Any] = {}
        for word in text.split():
            name, _, value = word.partition("=")
            if name not in names or name in given or not value:
                raise ValueError(f"cannot read '{word}'. Give NAME=VALUE once for any of {names}")
            given[name] = int(value) if value.isdecimal() else value
        return cls(**given)


@quietly
def carry_out(
    plan: Plan, a: Array, b: Array, bias: Array | None, dtype: DType, chain: Chain
) -> Array:
    """``a @ b + bias`` for tensors of `dtype`, in float32 and before the one final rounding."""
    runs = _runs(plan, a, b, chain)
    total = next(runs)
    if bias is not None and plan.bias == "first":
        total, bias = total + bias, None
    if plan.partials == "half":
        total, runs = round_to(total, dtype), (round_to(run, dtype) for run in runs)
    for run in runs:
        total = (round_to(total, dtype) if plan.partials == "serial" else total) + run
    return canonical(total if bias is None else total + bias)


def _runs(plan: Plan, a: Array, b: Array, chain: Chain) -> Iterator[Array]:
    """The sum of each run. Whole runs are stacked, so that a small product takes few calls."""
    depth, chunk = a.shape[-1], plan.chunk
    if not 0 < chunk < depth:
        yield _run(plan, a, b, chain)
        return
    whole = depth - depth % chunk
    stride = chunk * max(1, _HELD // max(1, a.size // depth * b.shape[-1]))
    for start in range(0, whole, stride):
        stop = min(start + stride, whole)
        count = (stop - start) // chunk
        left = a[..., start:stop].reshape(*a.shape[:-1], count, chunk).swapaxes(-2, -3)
        right = b[..., start:stop, :].reshape(*b.shape[:-2], count, chunk, b.shape[-1])
        yield from np.moveaxis(_run(plan, left, right, chain), -3, 0)
    if whole < depth:
        yield _run(plan, a[..., whole:], b[..., whole:, :], chain)


def _run(plan: Plan, a: Array, b: Array, chain: Chain) -> Array:
    head = a.shape[-1] % plan.tile if plan.tile else 0
    if head % plan.step == 0 or head == a.shape[-1]:
        return chain(a, b, None, plan.step)
    start = chain(a[..., :head], b[..., :head, :], None, plan.step)
    return chain(a[..., head:], b[..., head:, :], start, plan.step)
