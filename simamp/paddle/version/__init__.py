"""The release of Paddle whose behaviour is modelled."""

from simamp.framework.runtime import current_machine

__all__ = ["commit", "cuda", "full_version", "major", "minor", "patch", "rc"]

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"
commit = "7688495538f4d6c1893f084dd238a402e8f68ab6"


def cuda() -> str:
    return current_machine().device.paddle.place.cuda_version or "False"
