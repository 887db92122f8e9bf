"""Imports simamp once, and forks a keeper for each request, which forks the script's process.

    python -m simamp.runner.fork_server REQUESTS_DESCRIPTOR MODULES_TO_IMPORT...

A request holds the child's arguments, and the numbers under which it expects its descriptors.
With it come a lifeline for the keeper, the log, and those descriptors.
"""

import fcntl
import gc
import json
import os
import runpy
import socket
import sys
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from simamp.arithmetic.compiled import compiled_kernels
from simamp.device import find_device
from simamp.device.catalog import built_ins
from simamp.loading.finder import FINDER
from simamp.loading.source import Choice, Source
from simamp.runner.keeper import Keeper
from simamp.runner.processes import CHILD

_MOST_BYTES, _MOST_DESCRIPTORS = 1 << 16, 8


class _Request(NamedTuple):
    arguments: list[str]
    lifeline: int
    log: int
    #: From the number that the child expects to the one that the descriptor has here.
    descriptors: dict[int, int]


def main(descriptor: str, *modules: str) -> None:
    """Only the script's process comes to the end, and it leaves as any Python program does."""
    _prepare(modules)
    with socket.socket(fileno=int(descriptor)) as requests:
        request = _fork_keepers(requests)
    _fork_script(request)
    _take_descriptors(request)
    sys.argv[1:] = request.arguments
    runpy.run_module(CHILD, run_name="__main__")


def _prepare(modules: tuple[str, ...]) -> None:
    """Do the work that every run would, and that runs no code of the user's."""
    for module in (CHILD, "numpy.random", *modules):
        import_module(module)
    del sys.modules[CHILD]  # It is to run as `__main__`.
    # The script may yet change the path along which Paddle's source is sought.
    FINDER.borrower.source = Source(Choice())
    for name, shelf in built_ins().items():
        for revision in shelf:
            find_device(f"{name}@{revision}")
    compiled_kernels(is_large=False)
    sys.stdout.flush()
    # Or each copy's collector would touch, and so copy, every page.
    gc.collect()
    gc.freeze()


def _fork_keepers(requests: socket.socket) -> _Request:
    """Returns in each keeper. The server exits once simamp has closed its end, or has died."""
    while True:
        message, received, *_ = socket.recv_fds(requests, _MOST_BYTES, _MOST_DESCRIPTORS)
        if not message:
            _reap(0)
            os._exit(0)
        if not os.fork():
            (arguments, numbers), (lifeline, log, *others) = json.loads(message), received
            return _Request(arguments, lifeline, log, dict(zip(numbers, others, strict=True)))
        for descriptor in received:
            os.close(descriptor)
        _reap(os.WNOHANG)


def _reap(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _fork_script(request: _Request) -> None:
    """Returns in the script's process. The keeper tells simamp its id, and later the status."""
    keeper, identity = Keeper(os.getppid(), request.lifeline), os.getpid()
    if not (script := os.fork()):
        keeper.step_aside()
        os.close(request.lifeline)
        return
    try:
        for descriptor in request.descriptors.values():
            os.close(descriptor)
        with suppress(OSError):  # simamp has died, which the keeper is about to notice.
            os.write(request.lifeline, identity.to_bytes(4))
        os.write(request.lifeline, bytes([keeper.keep(script)]))
    finally:
        os._exit(0)


def _take_descriptors(request: _Request) -> None:
    wanted = {1: request.log, 2: request.log, **request.descriptors}
    # Out of the way first, since one may have the number that another needs.
    aside = {to: fcntl.fcntl(now, fcntl.F_DUPFD, max(wanted) + 1) for to, now in wanted.items()}
    for descriptor in set(wanted.values()):
        os.close(descriptor)
    for number, descriptor in aside.items():
        os.dup2(descriptor, number)
        os.close(descriptor)


if __name__ == "__main__":
    main(*sys.argv[1:])
