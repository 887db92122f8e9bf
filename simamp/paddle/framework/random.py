"""Seeds."""

from simamp.paddle.base.framework import get_rng_state, seed, set_rng_state

__all__ = ["get_rng_state", "seed", "set_rng_state"]


def _manual_program_seed(seed: int) -> None:
    """Programs draw from the Machine's one stream, so this seeds that."""
    set_rng_state([(seed, 0)])
