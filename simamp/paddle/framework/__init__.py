"""Names that Paddle also offers here."""

from simamp.paddle.base import core
from simamp.paddle.base.dygraph.base import disable_dygraph as enable_static
from simamp.paddle.base.dygraph.base import enable_dygraph as disable_static
from simamp.paddle.base.dygraph.base import grad
from simamp.paddle.base.dygraph.base import no_grad_ as no_grad
from simamp.paddle.base.framework import (
    Block,
    Parameter,
    Program,
    _create_tensor,
    _current_expected_place,
    _current_expected_place_,
    _dygraph_tracer,
    _get_paddle_place,
    _global_flags,
    _set_expected_place,
    convert_np_dtype_to_dtype_,
    disable_signal_handler,
    dygraph_only,
    get_flags,
    in_dynamic_or_pir_mode,
    in_pir_mode,
    set_flags,
    use_pir_api,
)
from simamp.paddle.base.framework import in_dygraph_mode as in_dynamic_mode
from simamp.paddle.base.libpaddle import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    CustomPlace,
    XPUPinnedPlace,
    XPUPlace,
)
from simamp.paddle.base.param_attr import ParamAttr
from simamp.paddle.framework import dtype, io, random
from simamp.paddle.framework.framework import get_default_dtype, set_default_dtype
from simamp.paddle.framework.io import load, save
from simamp.paddle.framework.random import seed

__all__ = [
    "Block", "CPUPlace", "CUDAPinnedPlace", "CUDAPlace", "CustomPlace", "ParamAttr",
    "Parameter", "Program", "XPUPinnedPlace", "XPUPlace", "_create_tensor",
    "_current_expected_place", "_current_expected_place_", "_dygraph_tracer", "_get_paddle_place",
    "_global_flags", "_set_expected_place", "convert_np_dtype_to_dtype_", "core",
    "disable_signal_handler", "disable_static", "dtype", "dygraph_only", "enable_static",
    "get_default_dtype", "get_flags", "grad", "in_dynamic_mode", "in_dynamic_or_pir_mode",
    "in_pir_mode", "io", "load", "no_grad", "random", "save", "seed", "set_default_dtype",
    "set_flags", "use_pir_api",
]  # fmt: skip
