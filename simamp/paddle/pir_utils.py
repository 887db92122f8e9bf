"""Choosing between Paddle's two kinds of static program."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from simamp.framework.runtime import current_machine, runtime
from simamp.paddle.static.builder import builder


@contextmanager
def _static_mode(pir: bool) -> Iterator[None]:
    machine, flags = current_machine(), runtime().flags
    outer = machine.recorder, flags["FLAGS_enable_pir_api"]
    machine.recorder, flags["FLAGS_enable_pir_api"] = builder(), pir
    try:
        yield
    finally:
        machine.recorder, flags["FLAGS_enable_pir_api"] = outer


def IrGuard() -> Any:
    return _static_mode(pir=True)


def OldIrGuard() -> Any:
    return _static_mode(pir=False)
