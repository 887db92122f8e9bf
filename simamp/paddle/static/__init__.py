"""Static graphs."""

from simamp.framework.parameters import Parameter
from simamp.paddle.base.backward import append_backward, gradients
from simamp.paddle.base.executor import Executor, global_scope, scope_guard
from simamp.paddle.base.framework import (
    Program,
    Variable,
    cpu_places,
    cuda_places,
    device_guard,
    name_scope,
    xpu_places,
)
from simamp.paddle.base.libpaddle import Scope
from simamp.paddle.pir.core import default_main_program, default_startup_program, program_guard
from simamp.paddle.static import amp, nn
from simamp.paddle.static.input import InputSpec, data
from simamp.paddle.static.io import (
    load,
    load_inference_model,
    load_program_state,
    save,
    save_inference_model,
    set_program_state,
)
from simamp.paddle.tensor.creation import create_parameter

__all__ = [
    "Executor", "InputSpec", "Parameter", "Program", "Scope", "Variable", "amp", "append_backward",
    "cpu_places", "create_parameter", "cuda_places", "data", "default_main_program",
    "default_startup_program", "device_guard", "global_scope", "gradients", "load",
    "load_inference_model", "load_program_state", "name_scope", "nn", "program_guard", "save",
    "save_inference_model", "scope_guard", "set_program_state", "xpu_places",
]  # fmt: skip
