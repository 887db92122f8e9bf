"""Static graphs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from simamp.framework.dtypes import DTypeLike, numpy_dtype, paddle_dtype
from simamp.framework.lacking import absent_function, refuse
from simamp.framework.places import CPUPlace, CUDAPlace, Place, XPUPlace
from simamp.paddle.nn.parameters import create_parameter
from simamp.paddle.static import amp, nn
from simamp.paddle.static.builder import (
    Variable,
    append_backward,
    data,
    default_main_program,
    default_startup_program,
    gradients,
    program_guard,
)
from simamp.paddle.static.executor import Executor, Scope, global_scope, scope_guard
from simamp.paddle.static.program import Program

__all__ = [
    "Executor", "InputSpec", "Program", "Scope", "Variable", "amp", "append_backward", "cpu_places",
    "create_parameter", "cuda_places", "data", "default_main_program", "default_startup_program",
    "device_guard", "global_scope", "gradients", "name_scope", "nn", "program_guard", "scope_guard",
    "xpu_places",
]  # fmt: skip

load_inference_model = absent_function("static.load_inference_model")
save_inference_model = absent_function("static.save_inference_model")


class InputSpec:
    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        self.shape = tuple(-1 if n is None else n for n in shape)
        self.dtype, self.name, self.stop_gradient = (
            paddle_dtype(numpy_dtype(dtype)),
            name,
            stop_gradient,
        )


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
def device_guard(device: Any = None) -> Iterator[None]:
    refuse("static.device_guard", device=device)
    yield
