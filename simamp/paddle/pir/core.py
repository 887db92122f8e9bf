"""The programs that ops are added to."""

from collections.abc import Iterator
from contextlib import contextmanager

from simamp.framework.graph.builder import builder
from simamp.framework.graph.program import Program

__all__ = ["default_main_program", "default_startup_program", "program_guard"]


def default_main_program() -> Program:
    return builder().main


def default_startup_program() -> Program:
    return builder().startup


@contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    with builder().adding_to(main_program, startup_program):
        yield
