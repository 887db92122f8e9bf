"""The programs that ops are added to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from simamp.framework.dtypes import DTypeLike
from simamp.framework.graph.builder import builder
from simamp.framework.graph.program import Program
from simamp.framework.parameters import Parameter, initializing, persistent
from simamp.framework.runtime import unique_name

__all__ = ["create_parameter", "default_main_program", "default_startup_program", "program_guard"]


def default_main_program() -> Program:
    return builder().main


def default_startup_program() -> Program:
    return builder().startup


def create_parameter(
    dtype: DTypeLike, shape: Sequence[int], name: str | None = None, **kwargs: Any
) -> Parameter:
    fill: Callable[[Parameter], object] = kwargs.pop("initializer")
    name = name or unique_name("parameter")
    with initializing(name):
        parameter = persistent(Parameter, name, shape, dtype, fill)
    parameter._configure(**kwargs)
    return parameter


@contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    with builder().adding_to(main_program, startup_program):
        yield
