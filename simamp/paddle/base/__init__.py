"""Paddle's lower layer."""

from simamp.paddle.base import (
    backward,
    core,
    data_feeder,
    dygraph,
    executor,
    framework,
    io,
    libpaddle,
    unique_name,
    variable_index,
    wrapped_decorator,
)
from simamp.paddle.base.backward import append_backward, gradients
from simamp.paddle.base.dygraph import disable_dygraph, enable_dygraph
from simamp.paddle.base.executor import Executor, global_scope, scope_guard
from simamp.paddle.base.framework import (
    Program,
    Variable,
    cpu_places,
    cuda_places,
    default_main_program,
    default_startup_program,
    device_guard,
    get_flags,
    in_dygraph_mode,
    in_dynamic_or_pir_mode,
    in_pir_mode,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    name_scope,
    program_guard,
    set_flags,
    xpu_places,
)
from simamp.paddle.base.initializer import set_global_initializer
from simamp.paddle.base.libpaddle import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    CustomPlace,
    DenseTensor,
    Scope,
    Tensor,
    XPUPinnedPlace,
    XPUPlace,
    _set_warmup,
)
from simamp.paddle.base.param_attr import ParamAttr
