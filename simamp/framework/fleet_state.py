"""Whose fleet is in charge on a Machine: the built-in one, or Paddle's."""

from collections.abc import Iterable
from typing import Any

from simamp.framework.handover import paddles_own
from simamp.framework.runtime import current_machine


class FleetState:
    def __init__(self) -> None:
        #: The built-in topology that `fleet.init` made, until Paddle's fleet takes over.
        self.plain: Any = None
        self.is_handed_over = False
        self._fleet: Any = None

    def paddles_fleet(self) -> Any:
        """Paddle's `Fleet` object, which from now on carries on what the built-in one began."""
        if self._fleet is None:
            self._fleet = paddles_own("simamp.paddle.distributed.fleet.fleet", "Fleet")()
        if self.plain is not None:
            strategy, self.plain, self.is_handed_over = self.plain._spelled_out(), None, True
            self._fleet.init(is_collective=True, strategy=strategy)
        return self._fleet


def fleet_state() -> FleetState:
    return current_machine().state(FleetState)


def is_plain(*args: object, **kwargs: object) -> bool:
    return not fleet_state().is_handed_over


def stays_plain(*, unless: bool) -> bool:
    """Whether the built-in fleet is still in charge, after a call that may ask for more."""
    if unless:
        fleet_state().paddles_fleet()
    return is_plain()


def keep_main_grads(parameters: Iterable[object] | None) -> bool:
    """Whether `MixPrecisionLayer` has moved their gradients to where only Paddle's fleet looks."""
    return any(hasattr(parameter, "main_grad") for parameter in parameters or ())
