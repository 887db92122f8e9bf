"""Choosing between Paddle's two kinds of static program."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from simamp.framework.graph.builder import builder
from simamp.framework.runtime import current_machine, runtime

__all__ = ["IrGuard", "OldIrGuard"]


@contextmanager
def _static_mode(pir: bool) -> Iterator[None]:
    flags = runtime().flags
    outer, flags["FLAGS_enable_pir_api"] = flags["FLAGS_enable_pir_api"], pir
    try:
        with current_machine().in_mode(builder()):
            yield
    finally:
        flags["FLAGS_enable_pir_api"] = outer


def IrGuard() -> AbstractContextManager[None]:
    return _static_mode(pir=True)


def OldIrGuard() -> AbstractContextManager[None]:
    return _static_mode(pir=False)
