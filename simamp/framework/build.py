"""How Paddle was compiled. The Machine's device stands for the build."""

from simamp.device import schema
from simamp.engine.machine import current_machine
from simamp.framework.places import kind_of


def _build() -> schema.Place:
    return current_machine().device.paddle.place


def is_compiled_with_cuda() -> bool:
    return _build().type == "gpu"


def is_compiled_with_rocm() -> bool:
    return _build().rocm


def is_compiled_with_xpu() -> bool:
    return _build().type == "xpu"


def is_compiled_with_custom_device(device_type: str) -> bool:
    return device_type in get_all_custom_device_type()


def is_compiled_with_nccl() -> bool:
    return is_compiled_with_cuda()


def nccl_version() -> int:
    return 22105 if is_compiled_with_nccl() else 0


def is_compiled_with_dist() -> bool:
    return True


def _is_left_out() -> bool:
    """These libraries would change what runs, in ways that are not modelled."""
    return False


is_compiled_with_avx = is_compiled_with_distribute = is_compiled_with_dist
is_compiled_with_brpc = is_compiled_with_cinn = is_compiled_with_cudnn_frontend = _is_left_out
is_compiled_with_deepep = is_compiled_with_flagcx = is_compiled_with_ipu = _is_left_out
is_compiled_with_mkldnn = is_compiled_with_onednn = _is_left_out
is_compiled_with_mpi = is_compiled_with_mpi_aware = _is_left_out


def cudnn_version() -> int:
    """Assumed: the release that Paddle's wheels for this CUDA version come with."""
    return 8906 if _build().cuda_version.startswith("11.") else 90900


def get_all_custom_device_type() -> list[str]:
    return [kind_of(current_machine().device)] if _build().type == "custom" else []
