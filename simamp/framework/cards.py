"""What Paddle finds out about the Machine's cards: how many, which, and what they can do."""

from types import SimpleNamespace

from simamp.engine.machine import current_machine
from simamp.framework.build import (
    get_all_custom_device_type,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_xpu,
)
from simamp.framework.dtypes import DataType, NumberedEnum
from simamp.framework.lacking import lacks
from simamp.framework.places import CPUPlace, CUDAPlace, Place, XPUPlace, device_at, kind_of
from simamp.framework.registered_kernels import registered_kernels


class XPUVersion(NumberedEnum):
    XPU1 = 0
    XPU2 = 1
    XPU3 = 2


def get_all_device_type() -> list[str]:
    device = current_machine().device
    return [] if device.host is None else [kind_of(device)]


def get_available_device() -> list[str]:
    cards = range(current_machine().ranks)
    return [f"{kind}:{card}" for kind in get_all_device_type() for card in cards]


def get_available_custom_device() -> list[str]:
    return get_available_device() if get_all_custom_device_type() else []


def get_custom_device_count(device_type: str) -> int:
    return current_machine().ranks if is_compiled_with_custom_device(device_type) else 0


def get_cuda_current_device_id() -> int:
    return current_machine().key.rank


get_xpu_current_device_id = get_cuda_current_device_id


def get_device_properties(device_id: int) -> SimpleNamespace:
    card = device_at(CUDAPlace(max(device_id, 0)))
    major, minor = card.paddle.place.capability
    return SimpleNamespace(
        name=card.paddle.place.reported_name,
        major=major,
        minor=minor,
        multi_processor_count=card.hardware.processors.count,
    )


def get_cuda_device_count() -> int:
    return current_machine().ranks if is_compiled_with_cuda() else 0


def get_xpu_device_count() -> int:
    return current_machine().ranks if is_compiled_with_xpu() else 0


def get_xpu_device_version(device_id: int) -> XPUVersion:
    return XPUVersion(device_at(XPUPlace(device_id)).paddle.place.generation - 1)


def get_xpu_device_op_list(version: XPUVersion) -> dict[str, list[DataType]]:
    if version != get_xpu_device_version(0):
        lacks("the op list of another generation of XPU than the simulated one")
    card = current_machine().device
    listed = {op: sorted(card.kernel_dtypes(op)) for op in sorted(card.known_ops)}
    return {op: [DataType[name.upper()] for name in names] for op, names in listed.items() if names}


def _get_all_register_op_kernels(lib: str = "all") -> dict[str, list[str]]:
    return {} if lib == "fluid" else registered_kernels(current_machine().device)


def is_float16_supported(place: Place) -> bool:
    return "float16" in device_at(place).paddle.amp.reported_dtypes


def is_bfloat16_supported(place: Place) -> bool:
    return "bfloat16" in device_at(place).paddle.amp.reported_dtypes


def supports_bfloat16() -> bool:
    return is_bfloat16_supported(CPUPlace())
