"""The lists by which the old IR is rewritten."""

from collections.abc import Iterable

from simamp.arithmetic.formats import BY_NAME
from simamp.framework.amp_lists import EXTRA_BLACK_LIST, FP16_BLACK_LIST, FP16_WHITE_LIST
from simamp.framework.amp_requests import Autocast, announce, forced_black_list, overridable
from simamp.framework.dtypes import DataType, VarType, numpy_dtype
from simamp.framework.op_names import names_of
from simamp.framework.runtime import current_machine
from simamp.ops.creation import Cast

__all__ = [
    "AutoMixedPrecisionLists",
    "CustomOpLists",
    "black_list",
    "check_amp_dtype",
    "get_low_precision_dtypestr",
    "get_low_precision_vartype",
    "gray_list",
    "white_list",
]

#: These follow the op before them.
gray_list = {
    "all_reduce", "batch_norm", "c_concat", "c_identity", "cast", "concat", "dropout",
    "elementwise_add", "elementwise_div", "elementwise_floordiv", "elementwise_max",
    "elementwise_min", "elementwise_mod", "elementwise_mul", "elementwise_pow", "elementwise_sub",
    "fill_constant", "flatten2", "fused_attention", "fused_bn_add_activation", "fused_feedforward",
    "fused_multi_transformer", "gather", "gaussian_random", "get_tensor_from_selected_rows",
    "layer_norm", "leaky_relu", "pool2d", "pool3d", "rank", "relu", "relu6", "reshape2", "scale",
    "sigmoid", "sign", "slice", "soft_relu", "split", "stack", "tanh", "top_k", "transpose2",
    "uniform_random", "uniform_random_batch_size_like", "unstack",
}  # fmt: skip
white_list, black_list = FP16_WHITE_LIST, FP16_BLACK_LIST


def check_amp_dtype(dtype: str) -> str:
    if str(dtype).lower() not in ("float16", "bfloat16"):
        raise ValueError("If enable AMP, dtype should be 'float16' or 'bfloat16'.")
    return str(dtype).lower()


def get_low_precision_dtypestr(dtype: str | DataType | VarType) -> str:
    if not isinstance(dtype, str | DataType | VarType):
        raise TypeError(
            "The type of dtype is expected to be string or core.VarDesc.VarType, "
            f"but received {type(dtype)}."
        )
    return check_amp_dtype(dtype if isinstance(dtype, str) else numpy_dtype(dtype).name)


def get_low_precision_vartype(dtype: str | DataType | VarType) -> DataType | VarType:
    if isinstance(dtype, DataType | VarType):
        return dtype
    return VarType.FP16 if get_low_precision_dtypestr(dtype) == "float16" else VarType.BF16


class AutoMixedPrecisionLists:
    @overridable()
    def __init__(
        self,
        custom_white_list: Iterable[str] | None = None,
        custom_black_list: Iterable[str] | None = None,
        custom_black_varnames: Iterable[str] | None = None,
        dtype: str = "float16",
    ) -> None:
        self.amp_dtype = check_amp_dtype(dtype)
        white, black = set(custom_white_list or ()), set(custom_black_list or ())
        if white & black:
            raise ValueError(
                "The given custom_white_list overlaps custom_black_list with < "
                f"{min(white & black)} >!"
            )
        announce(Autocast(self.amp_dtype, frozenset(white), frozenset(black), is_static=True))
        white, black = white - forced_black_list(), black | forced_black_list()
        float16_only = (
            {"fused_bn_add_activation", "resnet_unit"} if self.amp_dtype == "float16" else set()
        )
        self.white_list = (FP16_WHITE_LIST | float16_only | white) - black
        self.black_list = (FP16_BLACK_LIST | EXTRA_BLACK_LIST | black) - white
        self.gray_list = gray_list - white - black
        self.unsupported_list = _without_kernel(self.amp_dtype) | black
        self.black_varnames = None if custom_black_varnames is None else set(custom_black_varnames)


CustomOpLists = AutoMixedPrecisionLists


def _without_kernel(dtype: str) -> set[str]:
    """Paddle asks for GPU kernels even on a CPU build, so there no op has one."""
    device = current_machine().device
    supported = {
        op for op in device.known_ops if device.host and device.build_has_kernel(op, BY_NAME[dtype])
    }
    return {names_of(op).old_ir for op in device.known_ops - supported - {Cast.name}}
