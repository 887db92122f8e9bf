"""What the models share."""

from collections.abc import Callable
from typing import TypedDict

from simamp.paddle import nn

__all__ = ["_make_divisible"]

LayerMaker = Callable[..., nn.Layer]


class HeadOptions(TypedDict, total=False):
    """The keywords with which every model's builder shapes its last layers."""

    num_classes: int
    with_pool: bool


def _make_divisible(v: float, divisor: int = 8, min_value: int | None = None) -> int:
    """The nearest multiple of `divisor` that loses no more than a tenth."""
    nearest = int(v + divisor / 2) // divisor * divisor
    rounded = max(nearest, divisor if min_value is None else min_value)
    return rounded + divisor if rounded < 0.9 * v else rounded
