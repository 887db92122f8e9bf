"""Names that Paddle also offers here."""

from simamp.framework.lacking import absent_class
from simamp.paddle.base import core
from simamp.paddle.base.framework import (
    _current_expected_place,
    _dygraph_tracer,
    get_default_dtype,
    in_dynamic_mode,
    in_dynamic_or_pir_mode,
    in_pir_mode,
    set_default_dtype,
    use_pir_api,
)
from simamp.paddle.base.param_attr import ParamAttr
from simamp.paddle.framework import random

__all__ = [
    "ParamAttr", "_current_expected_place", "_dygraph_tracer", "core", "get_default_dtype",
    "in_dynamic_mode", "in_dynamic_or_pir_mode", "in_pir_mode", "random", "set_default_dtype",
    "use_pir_api",
]  # fmt: skip
