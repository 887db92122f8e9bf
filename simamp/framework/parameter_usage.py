"""What Paddle's reducer asks of a data-parallel model without `find_unused_parameters`."""

from collections.abc import Sequence

from simamp.arithmetic.formats import Array
from simamp.engine.mismatch import paddle_rejects
from simamp.framework.tensor import Tensor


class ParameterUsage:
    """Every backward pass must reach the parameters that the first one reached, and no others."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self._parameters = parameters
        self._expected: set[str] | None = None
        #: The reducer still waits for their gradients.
        self._awaited: set[str] = set()
        self._before: list[Array | None] | None = None

    def before_forward(self) -> None:
        awaited, self._awaited = self._awaited, set()
        if awaited:
            _reject(f"the last backward pass did not reach {min(awaited)}, though the first did")
        self._before = [_gradient(parameter) for parameter in self._parameters]

    def after_backward(self) -> None:
        before, self._before = self._before, None
        if before is None:
            return
        # Arrays are never written to, so a gradient that was added to is another array.
        reached = {
            parameter.name
            for parameter, old in zip(self._parameters, before, strict=True)
            if (new := _gradient(parameter)) is not None and new is not old
        }
        if not reached:
            return
        self._expected = self._expected or reached
        self._awaited = self._expected - reached
        if late := reached - self._expected:
            _reject(f"backward reached {min(late)}, though the first pass did not")


def _gradient(parameter: Tensor) -> Array | None:
    gradient = parameter._grad
    return None if gradient is None or parameter._grad_is_cleared else gradient._array


def _reject(problem: str) -> None:
    paddle_rejects(
        RuntimeError(
            f"(PreconditionNotMet) DataParallel: {problem}. Please set find_unused_parameters=True."
        )
    )
