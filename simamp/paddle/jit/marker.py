"""Marks on functions, for `to_static`."""

from collections.abc import Callable

__all__ = ["not_to_static"]


def not_to_static(func: Callable[..., object] | None = None) -> Callable[..., object]:
    """Paddle then skips rewriting the function's control flow, which simamp never does."""
    return not_to_static if func is None else func
