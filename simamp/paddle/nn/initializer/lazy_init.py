"""Putting off initializers until a parameter's `initialize` is called."""

from simamp.framework.runtime import current_machine, is_static

__all__ = ["LazyGuard", "LazyInitHelper", "lazy_init_helper"]


class LazyInitHelper:
    state = False

    def enable(self) -> None:
        assert not is_static(), "LazyGuard is only available in dynamic graph mode."
        self.state = True

    def disable(self) -> None:
        self.state = False


def lazy_init_helper() -> LazyInitHelper:
    return current_machine().state(LazyInitHelper)


class LazyGuard:
    def __enter__(self) -> None:
        lazy_init_helper().enable()

    def __exit__(self, *exception: object) -> None:
        lazy_init_helper().disable()
