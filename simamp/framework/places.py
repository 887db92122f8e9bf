"""Places, and the device strings that name them. The Machine's device stands for Paddle's build."""

import re

from simamp.device import Device
from simamp.engine.machine import current_machine

_BUILD_NAMES = {"gpu": "CUDA", "xpu": "XPU"}
_PINNED = ("gpu_pinned", "xpu_pinned")


class Place:
    def __init__(self, kind: str = "undefined", index: int = 0) -> None:
        self._kind, self._index = kind, index

    def __repr__(self) -> str:
        return f"Place({self.device_string()})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self.device_string() == other.device_string()

    def __hash__(self) -> int:
        return hash(self.device_string())

    def device_string(self) -> str:
        return self._kind if self._kind in ("cpu", *_PINNED) else f"{self._kind}:{self._index}"

    def is_cpu_place(self) -> bool:
        return self._kind == "cpu"

    def is_gpu_place(self) -> bool:
        return self._kind == "gpu"

    def is_xpu_place(self) -> bool:
        return self._kind == "xpu"

    def is_custom_place(self) -> bool:
        return self._kind not in ("cpu", "gpu", "xpu", "undefined", *_PINNED)

    def is_cuda_pinned_place(self) -> bool:
        return self._kind == "gpu_pinned"

    def is_xpu_pinned_place(self) -> bool:
        return self._kind == "xpu_pinned"

    def is_ipu_place(self) -> bool:
        return False

    def set_place(self, place: "Place") -> None:
        self._kind, self._index = place._kind, place._index

    def get_device_type(self) -> str:
        return self._kind

    def get_device_id(self) -> int:
        return self._index

    def _type(self) -> int:
        """The number that Paddle's C++ has for the kind. All custom devices share one."""
        kinds = ("undefined", "cpu", "gpu", "gpu_pinned", "xpu", "xpu_pinned")
        return kinds.index(self._kind) if self._kind in kinds else 9

    _equals = __eq__
    custom_device_type = get_device_type
    gpu_device_id = xpu_device_id = custom_device_id = get_device_id


#: A place, a device string, the index of a card, or None for the current place.
PlaceLike = Place | str | int | None


class CPUPlace(Place):
    def __init__(self) -> None:
        super().__init__("cpu")


class CustomPlace(Place):
    def __init__(self, dev_type: str, dev_id: int = 0) -> None:
        super().__init__(dev_type, dev_id)
        device_at(self)


class CUDAPlace(Place):
    def __init__(self, dev_id: int = 0) -> None:
        super().__init__("gpu", dev_id)
        device_at(self)


class XPUPlace(Place):
    def __init__(self, dev_id: int) -> None:
        super().__init__("xpu", dev_id)
        device_at(self)


class CUDAPinnedPlace(Place):
    def __init__(self) -> None:
        super().__init__("gpu_pinned")
        device_at(self)


class XPUPinnedPlace(Place):
    def __init__(self) -> None:
        super().__init__("xpu_pinned")
        device_at(self)


def is_pinned(where: PlaceLike) -> bool:
    return isinstance(where, Place) and where.get_device_type() in _PINNED


def pinned_place() -> Place:
    return XPUPinnedPlace() if kind_of(current_machine().device) == "xpu" else CUDAPinnedPlace()


def kind_of(device: Device) -> str:
    """The device's name in device strings."""
    place = device.paddle.place
    return place.custom_type if place.type == "custom" else place.type


def place_of(device: Device) -> Place:
    classes = {"cpu": CPUPlace, "gpu": CUDAPlace, "xpu": XPUPlace, "custom": CustomPlace}
    place: Place = object.__new__(classes[device.paddle.place.type])
    Place.__init__(place, kind_of(device), current_machine().key.rank if device.host else 0)
    return place


def current_place() -> Place:
    return place_of(current_machine().place)


def device_at(where: PlaceLike) -> Device:
    """The device that a place or a device string means. None means the current one."""
    machine = current_machine()
    if where is None:
        return machine.place
    place = where if isinstance(where, Place) else _parse(where)
    kind, index = place.get_device_type().removesuffix("_pinned"), place.get_device_id()
    if kind == "undefined":
        return machine.place
    if kind == "cpu":
        return machine.cpu
    if kind != kind_of(machine.device):
        raise ValueError(
            f"The device should not be '{kind}', since PaddlePaddle is not compiled with "
            f"{_BUILD_NAMES.get(kind, kind)}: the simulated device is {machine.device.name}."
        )
    if not 0 <= index < machine.ranks:
        raise ValueError(
            f"(InvalidArgument) There is no {place.device_string()}: the simulated machine has "
            f"{machine.ranks} of them."
        )
    return machine.device


def _parse(where: str | int) -> Place:
    own = kind_of(current_machine().device)
    if isinstance(where, int):
        return Place(own, where)
    match = re.fullmatch(r"(\w+)(?::(\d+))?", str(where).strip())
    kind = match[1].lower() if match else ""
    if match and kind in ("gpu", "cuda", "dcu", "xpu", own.lower(), "cpu"):
        kind = {"cuda": "gpu", "dcu": "gpu", own.lower(): own}.get(kind, kind)
        if kind != "cpu" or match[2] is None:
            return Place(kind, int(match[2] or 0))
    raise ValueError(
        "The device must be a string which is like 'cpu', 'gpu', 'gpu:x', 'xpu' or 'xpu:x', or "
        f"names a custom device, but it is {where!r}."
    )
