"""Initializers that replace every layer's own defaults."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from simamp.framework.runtime import current_machine

if TYPE_CHECKING:
    from simamp.paddle.nn.initializer import Initializer

__all__ = ["_global_bias_initializer", "_global_weight_initializer", "set_global_initializer"]


@dataclass
class _Chosen:
    weight: "Initializer | None" = None
    bias: "Initializer | None" = None


def set_global_initializer(
    weight_init: "Initializer | None", bias_init: "Initializer | None" = None
) -> None:
    for given in (weight_init, bias_init):
        if given is not None and not callable(given):
            raise TypeError(f"set_global_initializer takes an Initializer or None, not {given!r}.")
    chosen = current_machine().state(_Chosen)
    chosen.weight, chosen.bias = weight_init, bias_init


def _global_weight_initializer() -> "Initializer | None":
    return current_machine().state(_Chosen).weight


def _global_bias_initializer() -> "Initializer | None":
    return current_machine().state(_Chosen).bias
