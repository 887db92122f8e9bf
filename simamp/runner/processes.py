"""One process of a script, under a keeper that ends all that it leaves running."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

#: The module that runs a script.
CHILD = "simamp.runner.child"


class Command(NamedTuple):
    module: str
    arguments: Sequence[str]
    folder: str
    environment: Mapping[str, str]
    #: Takes both of its output streams. Without one, it shares this process's.
    log: BinaryIO | None
    reads_stdin: bool
    #: It inherits these, under the same numbers.
    descriptors: Sequence[int]


class Process(Protocol):
    def has_ended(self) -> bool: ...

    def wait(self) -> int:
        """Its exit status as a shell gives it, once nothing that it started is left."""

    def stop(self) -> None:
        """Any thread may ask for this, at any time. It does not wait."""

    def close(self) -> None:
        """Stop it, wait for it, and let go of it."""


class FreshProcess:
    """A new interpreter."""

    def __init__(self, command: Command) -> None:
        keeper = [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py"))]
        script = [sys.executable, "-P", "-m", command.module, *command.arguments]
        self._keeper = subprocess.Popen(
            [*keeper, str(os.getpid()), " ".join(map(str, command.descriptors)), *script],
            cwd=command.folder,
            env=command.environment,
            stdin=None if command.reads_stdin else subprocess.DEVNULL,
            stdout=command.log,
            stderr=command.log,
            pass_fds=command.descriptors,
        )

    def has_ended(self) -> bool:
        return self._keeper.poll() is not None

    def wait(self) -> int:
        code = self._keeper.wait()
        return code if code >= 0 else 128 - code

    def stop(self) -> None:
        self._keeper.terminate()
        self._keeper.send_signal(signal.SIGCONT)  # In case it was suspended.

    def close(self) -> None:
        self.stop()
        self.wait()
