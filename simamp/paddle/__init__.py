"""Paddle's API, by Paddle's names, on the current Machine."""

from math import inf, nan

from simamp.framework import modules as _modules
from simamp.framework.places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    CustomPlace,
    XPUPinnedPlace,
    XPUPlace,
)
from simamp.framework.tensor import Size, Tensor
from simamp.paddle import base  # First, since all the rest stands on it.

# isort: split
from simamp.paddle import (
    _C_ops,
    _legacy_C_ops,
    amp,
    autograd,
    cuda,
    device,
    distributed,
    framework,
    incubate,
    io,
    jit,
    nn,
    optimizer,
    pir,
    pir_utils,
    regularizer,
    static,
    tensor,
    utils,
    version,
    vision,
)
from simamp.paddle.amp import (
    autocast,
    get_autocast_cpu_dtype,
    get_autocast_dtype,
    get_autocast_gpu_dtype,
    is_autocast_enabled,
)
from simamp.paddle.autograd import enable_grad, grad, is_grad_enabled, no_grad, set_grad_enabled
from simamp.paddle.base.framework import disable_signal_handler
from simamp.paddle.base.param_attr import ParamAttr
from simamp.paddle.batch import batch
from simamp.paddle.device import (
    get_cudnn_version,
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from simamp.paddle.distributed.parallel import DataParallel
from simamp.paddle.framework import (
    disable_static,
    enable_static,
    get_default_dtype,
    get_flags,
    in_dynamic_mode,
    seed,
    set_default_dtype,
    set_flags,
)
from simamp.paddle.framework.dtype import *
from simamp.paddle.framework.io import load, save
from simamp.paddle.framework.random import (
    get_cuda_rng_state,
    get_rng_state,
    set_cuda_rng_state,
    set_rng_state,
)
from simamp.paddle.nn.functional import adaptive_avg_pool1d, conv1d, conv2d, group_norm, layer_norm
from simamp.paddle.nn.initializer.lazy_init import LazyGuard
from simamp.paddle.pir_utils import IrGuard
from simamp.paddle.tensor import *

__version__ = version.full_version


# As in Paddle, these two modules also answer to PyTorch's constructors of their names.
_modules.call_as(device, lambda: device.Device)  # type: ignore[attr-defined]
_modules.call_as(tensor, lambda: tensor.creation.tensor)  # type: ignore[attr-defined]
