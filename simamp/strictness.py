"""Whether programs that Paddle rejects fail here too. Child processes inherit the choice."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

STRICT = "SIMAMP_STRICT"


def is_strict() -> bool:
    return os.environ.get(STRICT, "0").strip().lower() not in ("", "0", "false")


@contextmanager
def strictly(wanted: bool = True) -> Iterator[None]:
    """Be strict inside the block if that is `wanted`, and otherwise leave it to the environment."""
    if not wanted or is_strict():
        yield
        return
    os.environ[STRICT] = "1"
    try:
        yield
    finally:
        os.environ.pop(STRICT, None)
