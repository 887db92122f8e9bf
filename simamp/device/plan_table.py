"""The file that lists a library's plan for each product shape.

It is a .npz archive. `plans` holds each distinct plan as text. A member such as `float16/NT` holds
the shapes of one dtype and mode, sorted, as the columns of `Listing`. Each is read on first use.
"""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import INT32, Array
from simamp.arithmetic.plan import Plan
from simamp.files import replacing


class Entry(NamedTuple):
    """One shape. `mode` is NN, NT or TN, where T is an operand stored transposed, or linear."""

    dtype: str
    mode: str
    batch: int
    m: int
    k: int
    n: int
    plan: Plan
    #: False where no plan gives the card's result, and this one is only the likeliest.
    reproduced: bool = True
    same_on_h200: bool = True


class Listing(NamedTuple):
    """The entries of one dtype and mode, as int32 columns. `plan` indexes `read_plans`."""

    batch: Array
    m: Array
    k: Array
    n: Array
    plan: Array
    reproduced: Array
    same_on_h200: Array


@cache
def read_plans(path: Path) -> tuple[str, ...]:
    """Each distinct plan, as text for `Plan.parse`."""
    with np.load(path) as archive:
        return tuple(archive["plans"].tobytes().decode().splitlines())


@cache
def read_listing(path: Path, dtype: str, mode: str) -> Listing | None:
    """None if the table has no shape of this dtype and mode."""
    with np.load(path) as archive:
        name = f"{dtype}/{mode}"
        return Listing(*archive[name]) if name in archive.files else None


def write_table(path: Path, entries: Iterable[Entry]) -> None:
    """The same entries give the same bytes."""
    numbers: dict[Plan, int] = {}
    rows = defaultdict(list)
    for dtype, mode, *shape, plan, reproduced, same in sorted(entries, key=lambda e: e[:6]):
        number = numbers.setdefault(plan, len(numbers))
        rows[f"{dtype}/{mode}"].append((*shape, number, reproduced, same))
    members = {name: np.array(listed, INT32).T.copy() for name, listed in rows.items()}
    members["plans"] = np.frombuffer("\n".join(map(str, numbers)).encode(), np.uint8)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, member in members.items():
            np.save(content := io.BytesIO(), member)
            info = zipfile.ZipInfo(f"{name}.npy")  # Unlike numpy's own, it holds no time.
            archive.writestr(info, content.getvalue(), zipfile.ZIP_DEFLATED, 9)
