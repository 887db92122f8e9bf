"""What the families share: the common signatures, and the ways to deliver a result.

Most ops take their arguments by position only. Those that Paddle exports as they are, such as
`paddle.sum`, have the public signature instead, with its `name` and its PyTorch keywords.
"""

from collections.abc import Callable

from simamp.framework.arguments import deliver
from simamp.framework.places import PlaceLike
from simamp.framework.runtime import on_place
from simamp.framework.tensor import Op, Tensor, run


def unary(name: str, op: Op) -> Callable[..., Tensor]:
    def function(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
        return deliver(run(op, x), out)

    function.__name__ = function.__qualname__ = name
    return function


def binary(name: str, op: Op) -> Callable[..., Tensor]:
    def function(
        x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
    ) -> Tensor:
        return deliver(run(op, x, y), out)

    function.__name__ = function.__qualname__ = name
    return function


def in_place(name: str, op: Op) -> Callable[..., Tensor]:
    def function(x: Tensor, *others: Tensor) -> Tensor:
        return run.in_place(op, x, *others)

    function.__name__ = function.__qualname__ = name
    return function


def made(op: Op, place: PlaceLike) -> Tensor:
    """Run an op that has no input to tell it where."""
    with on_place(place):
        return run(op)


def overwritten(x: Tensor, values: Tensor) -> Tensor:
    """Give `x` new values, and tell the tape nothing."""
    x._write(values._array)
    x._place = values._place
    return x
