"""Modes, places and flags."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from simamp.framework.dtypes import OLDER, DataType, DTypeLike, VarType, data_type
from simamp.framework.flags import FlagValue
from simamp.framework.graph.builder import builder
from simamp.framework.graph.program import Program
from simamp.framework.graph.tracing import Tracing
from simamp.framework.graph.variable import Variable
from simamp.framework.lacking import absent_class, refuse
from simamp.framework.parameters import Parameter
from simamp.framework.places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    Place,
    PlaceLike,
    XPUPinnedPlace,
    XPUPlace,
    current_place,
    device_at,
    place_of,
)
from simamp.framework.runtime import EAGER, Tracer, current_machine, is_static, on_place, runtime
from simamp.framework.tensor import Tensor
from simamp.paddle.base.libpaddle import (
    disable_signal_handler,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from simamp.paddle.base.libpaddle import globals as _global_flags
from simamp.paddle.pir.core import default_main_program, default_startup_program, program_guard

__all__ = [
    "Block", "EagerParamBase", "GlobalThreadLocal", "Operator", "Parameter", "Program", "Variable",
    "_create_tensor", "_current_expected_place", "_current_expected_place_", "_dygraph_guard",
    "_dygraph_place_guard", "_dygraph_tracer", "_get_paddle_place", "_global_flags",
    "_set_dygraph_tracer_expected_place", "_set_expected_place", "convert_np_dtype_to_dtype_",
    "convert_to_proto_type", "cpu_places", "cuda_places", "default_main_program",
    "default_startup_program", "device_guard", "disable_signal_handler", "dygraph_only",
    "get_flags", "global_var", "in_dygraph_mode", "in_dynamic_or_pir_mode", "in_pir_mode",
    "is_compiled_with_cuda", "is_compiled_with_rocm", "is_compiled_with_xpu", "name_scope",
    "program_guard", "set_flags", "use_pir_api", "xpu_places",
]  # fmt: skip

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

Block = Program
EagerParamBase = Parameter
Operator = absent_class("base.framework.Operator")
_current_expected_place = _current_expected_place_ = current_place


def in_dygraph_mode() -> bool:
    return not is_static()


def use_pir_api() -> bool:
    return bool(runtime().flags["FLAGS_enable_pir_api"])


def in_pir_mode() -> bool:
    return is_static() and use_pir_api()


def in_dynamic_or_pir_mode() -> bool:
    return in_dygraph_mode() or use_pir_api()


def dygraph_only(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @functools.wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        assert in_dygraph_mode(), f"We only support '{function.__name__}()' in dynamic graph mode."
        return function(*args, **kwargs)

    return checked


def _dygraph_tracer() -> Tracer:
    return runtime().tracer


@contextmanager
def _dygraph_guard(tracer: Tracer | None) -> Iterator[None]:
    """As in Paddle, having no tracer means static mode."""
    if tracer is None:
        with current_machine().in_mode(builder()):
            yield
        return
    state = runtime()
    before, state.tracer = state.tracer, tracer
    try:
        yield
    finally:
        state.tracer = before


class _ToStatic:
    is_claimed = False


class GlobalThreadLocal:
    """Paddle's record of the mode, read from the Machine."""

    @property
    def _dygraph_tracer_(self) -> Tracer | None:
        return None if is_static() else runtime().tracer

    @_dygraph_tracer_.setter
    def _dygraph_tracer_(self, tracer: Tracer | None) -> None:
        current_machine().mode = builder() if tracer is None else EAGER
        runtime().tracer = tracer or runtime().tracer

    @property
    def _in_to_static_mode_(self) -> bool:
        machine = current_machine()
        return isinstance(machine.mode, Tracing) or machine.state(_ToStatic).is_claimed

    @_in_to_static_mode_.setter
    def _in_to_static_mode_(self, inside: bool) -> None:
        machine = current_machine()
        machine.state(_ToStatic).is_claimed = inside and not isinstance(machine.mode, Tracing)

    @property
    def _use_pir_api_(self) -> bool:
        return use_pir_api()

    @_use_pir_api_.setter
    def _use_pir_api_(self, use: bool) -> None:
        runtime().set_flag("FLAGS_enable_pir_api", use)


global_var = GlobalThreadLocal()


def _set_expected_place(place: Place) -> None:
    runtime().tracer._expected_place = place


_set_dygraph_tracer_expected_place = _set_expected_place
_dygraph_place_guard = on_place


def convert_np_dtype_to_dtype_(np_dtype: DTypeLike) -> DataType | VarType:
    return data_type(np_dtype) if use_pir_api() else convert_to_proto_type(np_dtype)


def convert_to_proto_type(dtype: DTypeLike) -> VarType:
    return OLDER[data_type(dtype)]


def _create_tensor(
    type: VarType | None = VarType.DENSE_TENSOR,
    name: str | None = None,
    shape: Iterable[int] | None = None,
    dtype: DTypeLike = None,
    persistable: bool | None = None,
    **kwargs: object,
) -> Tensor:
    """A tensor with no values yet."""
    found = data_type("float32" if dtype is None else dtype)
    return Tensor(found, list(shape or ()), name, type or VarType.DENSE_TENSOR, bool(persistable))


def _get_paddle_place(place: PlaceLike) -> Place | None:
    if place is None or isinstance(place, Place):
        return place
    named = {"device": Place, "gpu_pinned": CUDAPinnedPlace, "xpu_pinned": XPUPinnedPlace}
    return named[place]() if place in named else place_of(device_at(place))


def set_flags(flags: Mapping[str, FlagValue]) -> None:
    if not isinstance(flags, Mapping):
        raise TypeError("flags in set_flags should be a dict")
    for name, value in flags.items():
        runtime().set_flag(name, value)


def get_flags(flags: str | Iterable[str]) -> dict[str, FlagValue]:
    known, names = runtime().flags, [flags] if isinstance(flags, str) else list(flags)
    for name in names:
        if name not in known:
            raise ValueError(
                f"Flag {name} cannot get its value through this function: simamp lacks it."
            )
    return {name: known[name] for name in names}


def cpu_places(device_count: int | None = None) -> list[Place]:
    return [CPUPlace()] * (device_count or 1)


def cuda_places(device_ids: Sequence[int] | None = None) -> list[Place]:
    return [CUDAPlace(index) for index in device_ids or [0]]


def xpu_places(device_ids: Sequence[int] | None = None) -> list[Place]:
    return [XPUPlace(index) for index in device_ids or [0]]


@contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """Paddle uses the prefix only to draw graphs."""
    yield


@contextmanager
def device_guard(device: str | None = None) -> Iterator[None]:
    """Eager ops take no notice of it."""
    refuse("static.device_guard", device=device if is_static() else None)
    yield
