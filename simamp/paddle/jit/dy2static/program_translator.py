"""A function that runs by the rules of static programs, and keeps its program."""

import functools
from collections.abc import Callable
from types import SimpleNamespace

from simamp.framework.graph.program import Program
from simamp.framework.graph.tracing import Tracing
from simamp.framework.runtime import current_machine, is_static
from simamp.paddle.static.input import InputSpec
from simamp.paddle.tensor import zeros

__all__ = ["StaticFunction"]


class StaticFunction:
    def __init__(self, function: Callable[..., object]) -> None:
        functools.update_wrapper(self, function)
        self.dygraph_function = function
        self.main_program: Program | None = None

    def __get__(self, instance: object, owner: type | None = None) -> "StaticFunction":
        if instance is None:
            return self
        bound = StaticFunction(self.dygraph_function.__get__(instance))
        return vars(instance).setdefault(self.dygraph_function.__name__, bound)

    def __call__(self, *args: object, **kwargs: object) -> object:
        if is_static():
            return self.dygraph_function(*args, **kwargs)
        tracing = Tracing()
        self.main_program = tracing.program
        with current_machine().in_mode(tracing):
            return self.dygraph_function(*args, **kwargs)

    def get_concrete_program(
        self, *args: object, **kwargs: object
    ) -> tuple[SimpleNamespace, SimpleNamespace]:
        """Runs the function once: on zeros, where it is given an InputSpec."""
        self(*map(_example, args), **kwargs)
        concrete = SimpleNamespace(main_program=self.main_program)
        return concrete, concrete


def _example(x: object) -> object:
    return zeros([abs(n) for n in x.shape], x.dtype) if isinstance(x, InputSpec) else x
