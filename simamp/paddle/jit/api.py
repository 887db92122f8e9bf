"""`to_static`, for functions and layers."""

from collections.abc import Callable

from simamp.framework.lacking import absent_function, refuse
from simamp.paddle.jit.dy2static.program_translator import StaticFunction
from simamp.paddle.nn import Layer

__all__ = ["load", "save", "to_static"]

save = absent_function("jit.save")
load = absent_function("jit.load")


def to_static(
    function: Callable[..., object] | None = None,
    input_spec: object = None,
    build_strategy: object = None,
    backend: str | None = "CINN",
    **kwargs: object,
) -> Callable[..., object]:
    refuse("jit.to_static", build_strategy=build_strategy)
    # Only builds with CINN use `backend`, and the modelled ones have none.
    if function is None:
        return to_static
    if not isinstance(function, Layer):
        return StaticFunction(function)
    vars(function)["forward"] = StaticFunction(function.forward)
    return function
