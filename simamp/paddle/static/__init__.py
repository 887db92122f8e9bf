"""Static graphs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from simamp.framework.dtypes import DTypeLike, numpy_dtype, paddle_dtype
from simamp.framework.graph.program import Program
from simamp.framework.graph.replay import Scope
from simamp.framework.graph.variable import Variable
from simamp.framework.lacking import absent_function, refuse
from simamp.framework.places import CPUPlace, CUDAPlace, Place, XPUPlace
from simamp.paddle.base.backward import append_backward, gradients
from simamp.paddle.base.executor import Executor, global_scope, scope_guard
from simamp.paddle.pir.core import default_main_program, default_startup_program, program_guard
from simamp.paddle.static import amp, nn
from simamp.paddle.static.input import InputSpec, data
from simamp.paddle.static.io import load_inference_model, save_inference_model
from simamp.paddle.tensor.creation import create_parameter

__all__ = [
    "Executor", "InputSpec", "Program", "Scope", "Variable", "amp", "append_backward", "cpu_places",
    "create_parameter", "cuda_places", "data", "default_main_program", "default_startup_program",
    "device_guard", "global_scope", "gradients", "load_inference_model", "name_scope", "nn",
    "program_guard", "save_inference_model", "scope_guard", "xpu_places",
]  # fmt: skip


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
