"""Paddle's flags and environment variables that change arithmetic, as changes to the device."""

from collections.abc import Mapping

from simamp.device import Device
from simamp.device.overrides import Overrides, with_overrides
from simamp.framework.flags import FlagValue
from simamp.framework.lacking import lacks
from simamp.framework.op_names import phi_name

# For each input dtype, the XPU_PADDLE_FC_ switches that apply to it. The first that is set wins.
_MATMUL_SWITCHES = {
    "float32": ("FLOAT", "LOCAL_INT16", "TF32", "INT16"),
    "float16": ("FLOAT16", "INT16", "FLOAT", "LOCAL_INT16"),
    "bfloat16": ("FLOAT", "LOCAL_INT16"),
}
_COMPUTE_TYPES = {
    "FLOAT16": "float16",
    "TF32": "tf32",
    "FLOAT": "float32",
    "INT16": "int16",
    "LOCAL_INT16": "float32",
}
_NOT_MODELLED = (
    "XPU_PADDLE_CONV_INT32", "XPU_PADDLE_CONV_INT32_WITH_LL", "XPU_PADDLE_FC_BFLOAT16_XTE",
    "XPU_PADDLE_FC_INT32", "XPU_PADDLE_FC_INT32_WITH_LL", "XPU_PADDLE_FA_TACCUM_FLOAT16",
    "XPU_PADDLE_FA_TGEMM_FLOAT", "XPU_PADDLE_FA_TGEMM_FLOAT16",
)  # fmt: skip
_CHECKER_SKIPS = ("PADDLE_INF_NAN_SKIP_OP", "PADDLE_INF_NAN_SKIP_ROLE", "PADDLE_INF_NAN_SKIP_VAR")


def switched(
    device: Device, flags: Mapping[str, FlagValue], environment: Mapping[str, str]
) -> Device:
    for name in filter(environment.get, _CHECKER_SKIPS) if flags["FLAGS_check_nan_inf"] else ():
        lacks(f"{name}, for which TensorCheckerConfig has `skipped_op_list`")
    kind = device.paddle.backend.switches
    if kind == "cuda":
        return with_overrides(device, _on_gpu(device, flags, environment))
    return with_overrides(device, _on_xpu(device, environment)) if kind == "xpu" else device


def _on_gpu(
    device: Device, flags: Mapping[str, FlagValue], environment: Mapping[str, str]
) -> Overrides:
    changes: dict[str, object] = {}
    vetoed = environment.get("NVIDIA_TF32_OVERRIDE") == "0"
    if (
        flags["FLAGS_cublas_allow_tf32"]
        and "tf32" in device.hardware.matrix_unit.step
        and not vetoed
    ):
        changes["paddle.matmul.float32"] = "tf32"
    if (vetoed or not flags["FLAGS_cudnn_allow_tf32"]) and device.paddle.conv.float32 == "tf32":
        changes["paddle.conv.float32"] = "float32"
    if flags["FLAGS_gemm_use_half_precision_compute_type"]:
        changes["paddle.variants.batched_float16_accumulator"] = "float16"
    return changes


def _on_xpu(device: Device, environment: Mapping[str, str]) -> Overrides:
    """A switch counts when it is set at all, even to 0."""
    for name in environment.keys() & _NOT_MODELLED:
        lacks(f"the mode that {name} selects, since its arithmetic is not public")
    changes: dict[str, object] = {}
    for_conv = next(
        (kind for name, kind in _COMPUTE_TYPES.items() if f"XPU_PADDLE_CONV_{name}" in environment),
        None,
    )
    for dtype, switches in _MATMUL_SWITCHES.items():
        chosen = next(
            (_COMPUTE_TYPES[name] for name in switches if f"XPU_PADDLE_FC_{name}" in environment),
            None,
        )
        if chosen:
            changes[f"paddle.matmul.{dtype}"] = chosen
        if wanted := for_conv or chosen:
            changes[f"paddle.conv.{dtype}"] = _conv_type(device, dtype, wanted)
    blocked = set(environment.get("XPU_BLACK_LIST", "").split(",")) - {""}
    for op in sorted(device.known_ops) if blocked else ():
        if op in blocked or phi_name(op) in blocked:
            changes[f"paddle.kernels.ops.{op}"] = []
    return changes


def _conv_type(device: Device, dtype: str, wanted: str) -> str:
    """Paddle silently replaces the pairs that it has no kernel for."""
    if dtype == "bfloat16" or (dtype, wanted) == ("float32", "float16"):
        return "tf32"
    widens = device.paddle.backend.widens_float16_conv
    if dtype == "float16" and (wanted == "tf32" or (wanted == "float32" and not widens)):
        return "float16"
    return wanted
