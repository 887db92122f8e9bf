"""`to_static`: running a function by the rules of static programs, and keeping its program."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from simamp.device import Device
from simamp.engine.events import Key
from simamp.engine.op import Arrays, Op
from simamp.framework.lacking import absent_function, refuse
from simamp.framework.runtime import current_machine
from simamp.paddle.nn import Layer
from simamp.paddle.static import InputSpec
from simamp.paddle.static.executor import replay
from simamp.paddle.static.program import Call, Program, Symbol
from simamp.paddle.tensor import zeros

save = absent_function("jit.save")
load = absent_function("jit.load")


class _Tracing:
    """Runs each op as it is recorded, so that the tape and the parameters stay the eager ones."""

    def __init__(self) -> None:
        self.program = Program()

    def __call__(self, key: Key, place: Device, op: Op, inputs: Arrays, reason: str) -> Arrays:
        outputs = replay(current_machine(), place, op, inputs, reason)
        self.program.steps.append(Call(key, place, op, _symbols(inputs), _symbols(outputs), reason))
        return outputs

    def declare(self, tensor: Any, fill: Callable[[Any], None]) -> None:
        fill(tensor)


def _symbols(arrays: Arrays) -> tuple[Symbol | None, ...]:
    return tuple(x if x is None else Symbol("", (x.shape, x.shape), x.dtype) for x in arrays)


class StaticFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.dygraph_function = function
        self.main_program: Program | None = None

    def __get__(self, instance: Any, owner: type | None = None) -> "StaticFunction":
        if instance is None:
            return self
        bound = StaticFunction(self.dygraph_function.__get__(instance))
        return vars(instance).setdefault(self.dygraph_function.__name__, bound)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        machine = current_machine()
        if machine.recorder is not None:
            return self.dygraph_function(*args, **kwargs)
        machine.recorder = tracing = _Tracing()
        try:
            return self.dygraph_function(*args, **kwargs)
        finally:
            machine.recorder, self.main_program = None, tracing.program

    def get_concrete_program(self, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        """Runs the function once: on zeros, where it is given an InputSpec."""
        self(
            *(
                zeros([abs(n) for n in x.shape], x.dtype) if isinstance(x, InputSpec) else x
                for x in args
            ),
            **kwargs,
        )
        concrete = SimpleNamespace(main_program=self.main_program)
        return concrete, concrete


def to_static(
    function: Any = None,
    input_spec: Any = None,
    build_strategy: Any = None,
    backend: str | None = "CINN",
    **kwargs: Any,
) -> Any:
    refuse("jit.to_static", build_strategy=build_strategy)
    # Only builds with CINN use `backend`, and the modelled ones have none.
    if function is None:
        return to_static
    if not isinstance(function, Layer):
        return StaticFunction(function)
    vars(function)["forward"] = StaticFunction(function.forward)
    return function


def not_to_static(func: Any = None) -> Any:
    """Paddle then skips rewriting the function's control flow, which simamp never does."""
    return not_to_static if func is None else func
