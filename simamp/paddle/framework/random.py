"""Seeds."""

from simamp.framework.places import PlaceLike, device_at
from simamp.framework.runtime import composition, current_machine
from simamp.paddle.base import core

__all__ = [
    "_manual_program_seed", "get_cuda_rng_state", "get_rng_state", "seed",
    "set_cuda_rng_state", "set_rng_state",
]  # fmt: skip


def seed(seed: int) -> core.Generator:
    return core.Generator().manual_seed(seed)


def get_rng_state(device: PlaceLike = None) -> list[tuple[int, int]]:
    """One state for each card that the process sees. They all draw from its one generator."""
    is_per_card = composition() >= 2 and device_at(device).host is not None
    cards = current_machine().ranks if is_per_card else 1
    return [core.Generator().get_state()] * cards


def set_rng_state(state_list: list[tuple[int, int]], device: str | None = None) -> None:
    if not state_list:
        raise ValueError("Length of the state list should be equal to the device count")
    core.Generator().set_state(state_list[-1])


def get_cuda_rng_state() -> list[tuple[int, int]]:
    return [core.Generator().get_state()] * core.get_cuda_device_count()


def set_cuda_rng_state(state_list: list[tuple[int, int]]) -> None:
    if not core.is_compiled_with_cuda():
        return
    if len(state_list) != core.get_cuda_device_count():
        raise ValueError("Length of cuda state list should be equal to the cuda device count")
    set_rng_state(state_list)


def _manual_program_seed(seed: int) -> None:
    """Programs draw from the Machine's one stream, so this seeds that."""
    set_rng_state([(seed, 0)])
