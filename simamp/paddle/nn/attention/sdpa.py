"""Which backends attention may take, and in which order it tries them."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from simamp.framework.runtime import current_machine, runtime

__all__ = [
    "SDPBackend", "_get_backend_priority", "_get_enabled_backends", "_set_backend_priority",
    "_set_enabled_backends", "sdpa_kernel",
]  # fmt: skip


class SDPBackend(IntEnum):
    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2


_FLAGS = {
    SDPBackend.FLASH_ATTENTION: "FLAGS_flash_attn_available",
    SDPBackend.EFFICIENT_ATTENTION: "FLAGS_mem_efficient_attn_available",
}


class _Choice:
    def __init__(self) -> None:
        built_in = _FLAGS if current_machine().device.paddle.backend.attention == "chosen" else {}
        available = [backend for backend, flag in built_in.items() if runtime().flags[flag]]
        self.enabled = [SDPBackend.MATH, *available]
        self.priority = [*_FLAGS, SDPBackend.MATH]


def _choice() -> _Choice:
    return current_machine().state(_Choice)


def _get_enabled_backends() -> list[SDPBackend]:
    return sorted(_choice().enabled)


def _set_enabled_backends(backends: list[SDPBackend]) -> None:
    _choice().enabled = list(set(backends) - {SDPBackend.ERROR})


def _get_backend_priority() -> list[SDPBackend]:
    return list(_choice().priority)


def _set_backend_priority(priority: list[SDPBackend]) -> None:
    _choice().priority = list(priority)


@contextmanager
def sdpa_kernel(
    backends: list[SDPBackend] | SDPBackend, set_priority: bool = False
) -> Iterator[dict[str, object]]:
    """Allow only `backends`. With `set_priority`, they are tried in the order given."""
    if not isinstance(backends, list | SDPBackend):
        raise AssertionError(f"sdpa_kernel takes an SDPBackend or a list, not {backends!r}.")
    wanted = backends if isinstance(backends, list) else [backends]
    if not all(isinstance(backend, SDPBackend) for backend in wanted):
        raise TypeError(f"sdpa_kernel takes only members of SDPBackend, not {wanted}.")
    if not wanted:
        raise ValueError("sdpa_kernel was given no backend.")
    choice = _choice()
    before = choice.enabled, choice.priority
    _set_enabled_backends(wanted)
    if set_priority:
        choice.priority = list(dict.fromkeys([*wanted, *choice.priority]))
    try:
        yield {}
    finally:
        choice.enabled, choice.priority = before
