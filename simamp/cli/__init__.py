"""The `simamp` command. Exit status: 0 equal, 1 different, 2 bad input or any failure."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import TextIO

from simamp.cli.arguments import parse
from simamp.cli.failures import explained
from simamp.strictness import strictly

#: A shell reports a signal as this plus its number. Windows has no `signal.SIGPIPE`.
_SIGNALLED, _SIGPIPE = 128, 13


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        _prepare_process()
    try:
        try:
            options = parse(sys.argv[1:] if argv is None else argv)
            with strictly(getattr(options, "strict", False)):
                # Only the command that runs is imported.
                return import_module(f"simamp.cli.{options.command}").main(options)
        finally:
            _flush(sys.stdout)
    except KeyboardInterrupt:
        return _fail(_SIGNALLED + signal.SIGINT, "interrupted.")
    except BrokenPipeError:
        return _SIGNALLED + _SIGPIPE
    except Exception as error:
        return _fail(2, explained(error))
    finally:
        with suppress(OSError):
            _flush(sys.stderr)


def _prepare_process() -> None:
    # Leave through the usual clean-up, so that no process or scratch file stays behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if _limits_file_size():
        # Python would cache a module's bytecode cut short, and fail to import it ever after.
        sys.dont_write_bytecode, os.environ["PYTHONDONTWRITEBYTECODE"] = True, "1"
    # A standard stream that is closed would otherwise give its number to the next file.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    nowhere = open(descriptor, "w")  # noqa: SIM115
    sys.stdout, sys.stderr = sys.stdout or nowhere, sys.stderr or nowhere
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _limits_file_size() -> bool:
    try:
        import resource
    except ModuleNotFoundError:  # Windows has no such limit.
        return False
    return resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY


def _flush(stream: TextIO) -> None:
    """What cannot be written is dropped, or Python would try again as it exits."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def _fail(status: int, message: str) -> int:
    with suppress(OSError):
        print(f"simamp: {message}", file=sys.stderr)
    return status
