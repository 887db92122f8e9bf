"""A function that runs by the rules of static programs, and keeps its program."""

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace

from simamp.framework.graph import structure
from simamp.framework.graph.export import Exporter
from simamp.framework.graph.program import Program
from simamp.framework.graph.tracing import Tracing
from simamp.framework.runtime import current_mode
from simamp.framework.tensor import Tensor
from simamp.paddle.static.input import InputSpec
from simamp.paddle.tensor import zeros

__all__ = ["StaticFunction"]


class StaticFunction:
    def __init__(
        self, function: Callable[..., object], input_spec: Sequence[object] | None = None
    ) -> None:
        functools.update_wrapper(self, function)
        self.dygraph_function, self._input_spec = function, input_spec
        self.main_program: Program | None = None
        self._last_call: tuple[object, list[InputSpec]] | None = None

    def __get__(self, instance: object, owner: type | None = None) -> "StaticFunction":
        if instance is None:
            return self
        bound = StaticFunction(self.dygraph_function.__get__(instance), self._input_spec)
        return vars(instance).setdefault(self.dygraph_function.__name__, bound)

    def __call__(self, *args: object, **kwargs: object) -> object:
        call, mode = functools.partial(self.dygraph_function, *args, **kwargs), current_mode()
        if isinstance(mode, Exporter):
            with mode.by_static_rules():
                return call()
        if mode.is_static:
            return call()
        layout, tensors = structure.flattened((args, kwargs), (Tensor,))
        self._last_call = layout, [InputSpec(x.shape, x.dtype) for x in tensors]
        tracing = Tracing()
        self.main_program = tracing.program
        return tracing.trace(call)

    @property
    def example(self) -> object:
        """The arguments to save it for, by position and by name. None if it knows of none."""
        if self._input_spec is not None:
            return self._input_spec, {}
        if self._last_call is None:
            return getattr(self.dygraph_function, "example", None)
        return structure.filled(*self._last_call)

    def rollback(self) -> Callable[..., object]:
        """Give the function back. If it is a layer's method, the layer has it again."""
        function = self.dygraph_function
        if (owner := getattr(function, "__self__", None)) is not None:
            vars(owner)[function.__name__] = function
        return function

    def get_concrete_program(
        self, *args: object, **kwargs: object
    ) -> tuple[SimpleNamespace, SimpleNamespace]:
        """Runs the function once: on zeros, where it is given an InputSpec."""
        self(*map(_example, args), **kwargs)
        concrete = SimpleNamespace(main_program=self.main_program)
        return concrete, concrete


def _example(x: object) -> object:
    return zeros([abs(n) for n in x.shape], x.dtype) if isinstance(x, InputSpec) else x
