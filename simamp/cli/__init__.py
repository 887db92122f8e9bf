"""The `simamp` command. Exit status: 0 equal, 1 different, 2 bad input or a failed script."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from simamp.cli.arguments import parse
from simamp.errors import InputError, UnsupportedError


def main(argv: Sequence[str] | None = None) -> int:
    options = parse(sys.argv[1:] if argv is None else argv)
    if argv is None:
        # Leave through the usual clean-up, so that no process or scratch file stays behind.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # Only the command that runs is imported.
        return import_module(f"simamp.cli.{options.command}").main(options)
    except (InputError, UnsupportedError) as error:
        print(f"simamp: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("simamp: interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
