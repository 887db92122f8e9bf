"""Which of bool and the integer dtypes Paddle's kernels take. It decides errors, and no value."""

import csv
from functools import cache

from simamp.device.kernels import BUILT_IN_FOLDER


def integer_dtypes(kernel: str, *, on_card: bool) -> list[str] | None:
    """By the kernel's name in phi. None if it is not known to lack any."""
    row = _rows().get(kernel)
    return None if row is None else row[on_card]


@cache
def _rows() -> dict[str, tuple[list[str], list[str]]]:
    with (BUILT_IN_FOLDER / "kernels" / "integers.csv").open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    return {kernel: (cpu.split(), cards.split()) for kernel, cpu, cards in rows}
