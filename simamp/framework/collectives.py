"""Exchanging tensors among all the ranks. Each call has finished when it returns."""

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.engine.execute import execute
from simamp.framework.checks import expect
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine, is_static
from simamp.framework.tensor import Op, Tensor


class Joined:
    """Whether the ranks have been told to work together."""

    is_initialized = False


class Task:
    def wait(self) -> None:
        """The call has already finished."""


def expect_group(group: object) -> None:
    """A call that names no group needs the global one, which a single rank never has."""
    is_joined = group is not None or current_machine().state(Joined).is_initialized
    expect(is_joined or is_static(), "The global group is not initialized.", RuntimeError)


def from_all(call: str, tensor: Tensor, *peers: int) -> list[Array]:
    if is_static():
        lacks("collective calls in static programs")
    ranks = current_machine().ranks
    if not all(0 <= peer < ranks for peer in peers):
        raise ValueError(f"{call}: there are only {ranks} ranks.")
    array = tensor._array
    return current_machine().exchange(f"{call} of {array.dtype}{list(array.shape)}", array)


def on_any_rank(question: str, answers: list[bool]) -> list[bool]:
    """Bookkeeping among the ranks, which is no op and so leaves no event."""
    return np.any(current_machine().exchange(question, np.array(answers, bool)), axis=0).tolist()


def combined(op: Op, tensor: Tensor, parts: list[Array]) -> Tensor:
    (result,) = execute(current_machine(), tensor._place, op, tuple(parts))
    assert result is not None
    return Tensor._of(result, tensor._place)
