"""Modes, places and flags."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from simamp.framework.graph.program import Program
from simamp.framework.graph.variable import Variable
from simamp.framework.lacking import absent_class
from simamp.framework.places import Place, current_place, device_at, place_of
from simamp.framework.runtime import Tracer, is_static, runtime
from simamp.framework.tensor import Parameter
from simamp.paddle.base.libpaddle import (
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from simamp.paddle.pir.core import default_main_program, default_startup_program, program_guard

__all__ = [
    "EagerParamBase", "Operator", "Parameter", "Program", "Variable", "_current_expected_place",
    "_current_expected_place_", "_dygraph_guard", "_dygraph_tracer", "_get_paddle_place",
    "default_main_program", "default_startup_program", "dygraph_only", "get_flags",
    "in_dygraph_mode", "in_dynamic_or_pir_mode", "in_pir_mode", "is_compiled_with_cuda",
    "is_compiled_with_rocm", "is_compiled_with_xpu", "program_guard", "set_flags", "use_pir_api",
]  # fmt: skip

EagerParamBase = Parameter
Operator = absent_class("base.framework.Operator")
_current_expected_place = _current_expected_place_ = current_place


def in_dygraph_mode() -> bool:
    return not is_static()


def use_pir_api() -> bool:
    return runtime().flags["FLAGS_enable_pir_api"]


def in_pir_mode() -> bool:
    return is_static() and use_pir_api()


def in_dynamic_or_pir_mode() -> bool:
    return in_dygraph_mode() or use_pir_api()


def dygraph_only(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        assert in_dygraph_mode(), f"We only support '{function.__name__}()' in dynamic graph mode."
        return function(*args, **kwargs)

    return checked


def _dygraph_tracer() -> Tracer:
    return runtime().tracer


@contextmanager
def _dygraph_guard(tracer: Tracer) -> Iterator[None]:
    state = runtime()
    before, state.tracer = state.tracer, tracer
    try:
        yield
    finally:
        state.tracer = before


def _get_paddle_place(place: Any) -> Place:
    return place if isinstance(place, Place) else place_of(device_at(place))


def set_flags(flags: Mapping[str, Any]) -> None:
    if not isinstance(flags, Mapping):
        raise TypeError("flags in set_flags should be a dict")
    for name, value in flags.items():
        runtime().set_flag(name, value)


def get_flags(flags: str | Iterable[str]) -> dict[str, Any]:
    known, names = runtime().flags, [flags] if isinstance(flags, str) else list(flags)
    for name in names:
        if name not in known:
            raise ValueError(
                f"Flag {name} cannot get its value through this function: simamp lacks it."
            )
    return {name: known[name] for name in names}
