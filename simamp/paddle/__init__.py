"""Paddle's API, by Paddle's names, on the current Machine."""

from simamp.framework import keyword_aliases as _keyword_aliases
from simamp.framework import lacking as _lacking
from simamp.framework.dtypes import DataType as dtype
from simamp.framework.dtypes import finfo, iinfo
from simamp.framework.places import CPUPlace, CUDAPlace, CustomPlace, XPUPlace
from simamp.framework.tensor import Size
from simamp.paddle import (
    _also_in_base,
    _C_ops,
    _legacy_C_ops,
    amp,
    autograd,
    base,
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
from simamp.paddle.base import data_feeder as _data_feeder
from simamp.paddle.base import dygraph as _dygraph
from simamp.paddle.base import wrapped_decorator as _wrapped_decorator
from simamp.paddle.base.dygraph import disable_static, enable_static
from simamp.paddle.base.framework import (
    get_default_dtype,
    get_flags,
    get_rng_state,
    in_dynamic_mode,
    seed,
    set_default_dtype,
    set_flags,
    set_rng_state,
)
from simamp.paddle.base.param_attr import ParamAttr
from simamp.paddle.device import (
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from simamp.paddle.distributed.parallel import DataParallel
from simamp.paddle.framework.io import load, save
from simamp.paddle.io.sampler import batch
from simamp.paddle.tensor import *
from simamp.paddle.tensor import Tensor
from simamp.paddle.tensor.creation import create_parameter

__version__ = version.full_version

bool, uint8, int8, int16, int32, int64, float32, float64, float16, bfloat16 = dtype
inf, nan = float("inf"), float("nan")

_also_in_base.export()
_keyword_aliases.install(__name__)
_lacking.guard_modules(__name__)
