"""Seeds."""

from simamp.paddle.base import core

__all__ = ["_manual_program_seed", "get_rng_state", "seed", "set_rng_state"]


def seed(seed: int) -> core.Generator:
    return core.Generator().manual_seed(seed)


def get_rng_state(device: str | None = None) -> list[tuple[int, int]]:
    return [core.Generator().get_state()]


def set_rng_state(state_list: list[tuple[int, int]], device: str | None = None) -> None:
    core.Generator().set_state(*state_list)


def _manual_program_seed(seed: int) -> None:
    """Programs draw from the Machine's one stream, so this seeds that."""
    set_rng_state([(seed, 0)])
