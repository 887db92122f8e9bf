"""Modes, flags, the default dtype and the seed."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from simamp.arithmetic.formats import FLOATS
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.lacking import absent_class
from simamp.framework.places import Place, current_place, device_at, place_of
from simamp.framework.runtime import Tracer, current_machine, is_static, runtime
from simamp.framework.tensor import Parameter as Parameter
from simamp.paddle.base.core import Generator

EagerParamBase = Parameter
Operator = absent_class("base.framework.Operator")
_current_expected_place = _current_expected_place_ = current_place


def in_dynamic_mode() -> bool:
    return not is_static()


in_dygraph_mode = in_dynamic_mode


def use_pir_api() -> bool:
    return runtime().flags["FLAGS_enable_pir_api"]


def in_pir_mode() -> bool:
    return is_static() and use_pir_api()


def in_dynamic_or_pir_mode() -> bool:
    return in_dynamic_mode() or use_pir_api()


def dygraph_only(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        assert in_dynamic_mode(), f"We only support '{function.__name__}()' in dynamic graph mode."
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


def set_default_dtype(d: DTypeLike) -> None:
    if numpy_dtype(d) not in FLOATS:
        raise TypeError(
            "set_default_dtype only supports [float16, float32, float64, bfloat16] , "
            f"but received {d}"
        )
    runtime().default_dtype = numpy_dtype(d)


def get_default_dtype() -> str:
    return runtime().default_dtype.name


def seed(seed: int) -> Generator:
    return Generator().manual_seed(seed)


def get_rng_state(device: str | None = None) -> list[tuple[int, int]]:
    return [Generator().get_state()]


def set_rng_state(state_list: list[tuple[int, int]], device: str | None = None) -> None:
    Generator().set_state(*state_list)


@contextmanager
def on_place(place: Any) -> Iterator[None]:
    machine = current_machine()
    before, machine.place = machine.place, device_at(place)
    try:
        yield
    finally:
        machine.place = before
