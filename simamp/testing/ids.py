"""Test ids on the command line, with the devices that pytest printed in them."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from simamp.device import select_devices
from simamp.errors import InputError


class Argument(NamedTuple):
    path: str
    #: The label of the device that follows the file under --simamp-paddle, if one does.
    device: str
    names: str

    @classmethod
    def of(cls, text: str, labels: list[str]) -> "Argument":
        path, _, names = text.partition("::")
        first, _, rest = names.partition("::")
        return cls(path, first, rest) if first in labels else cls(path, "", names)

    @property
    def without_device(self) -> str:
        return f"{self.path}::{self.names}" if self.names else self.path

    def selects(self, test: pytest.Item, device: str, names: str) -> bool:
        path = Path(os.path.abspath(test.config.invocation_params.dir / self.path))
        is_named = names == self.names or names.startswith((f"{self.names}::", f"{self.names}["))
        return (
            (test.path.is_relative_to(path) or not path.exists())  # As with --pyargs.
            and self.device in ("", device)
            and (is_named or not self.names)
        )


def devices_in(arguments: list[str], *, follow_the_file: bool) -> list[str]:
    """The devices that these ids name. None unless each names one, or the rest would gain it."""
    labels = [_device_in(argument, follow_the_file) for argument in arguments]
    return labels if all(labels) else []


def _device_in(argument: str, follows_the_file: bool) -> str:
    names = argument.partition("::")[2]
    parameters = names.partition("[")[2].removesuffix("]").split("-")
    endings = ["-".join(parameters[start:]) for start in range(len(parameters))]
    for label in [names.partition("::")[0]] if follows_the_file else endings:
        with suppress(InputError):
            if label and label == select_devices([label])[0].label:
                return label
    return ""
