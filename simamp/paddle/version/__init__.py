"""The release of Paddle whose behaviour is modelled."""

import sys
from types import ModuleType

from simamp.framework.modules import give_module
from simamp.framework.runtime import current_machine
from simamp.paddle.base import core

__all__ = ["commit", "cuda", "cudnn", "full_version", "major", "minor", "patch", "rc"]

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"
commit = "7688495538f4d6c1893f084dd238a402e8f68ab6"


def cuda() -> str:
    return current_machine().device.paddle.place.cuda_version or "False"


def cudnn() -> str:
    if not core.is_compiled_with_cuda():
        return "False"
    number = core.cudnn_version()
    release, rest = divmod(number, 10000 if number >= 90000 else 1000)
    return f"{release}.{rest // 100}.{rest % 100}"


give_module(
    __name__, cuda_version=property(lambda _: cuda()), cudnn_version=property(lambda _: cudnn())
)
