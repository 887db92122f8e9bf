"""Kernel tables: the float dtypes that each op has a kernel for."""

import csv
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import get_args

from simamp.device.schema import KernelTableName

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the folder inside the package; a checkout holds it beside the package.
BUILT_IN_FOLDER = (_PACKAGE if (_PACKAGE / "devices").is_dir() else _PACKAGE.parent) / "devices"

_UNLISTED = "*"


def kernel_dtypes(table: KernelTableName, op: str) -> frozenset[str]:
    rows = _rows(table)
    return rows.get(op, rows.get(_UNLISTED, frozenset()))


@cache
def known_ops() -> frozenset[str]:
    return frozenset(op for table in get_args(KernelTableName) for op in _rows(table)) - {_UNLISTED}


@cache
def _rows(table: KernelTableName) -> Mapping[str, frozenset[str]]:
    with (BUILT_IN_FOLDER / "kernels" / f"{table}.csv").open(encoding="utf-8", newline="") as file:
        (_, *dtypes), *rows = csv.reader(file)
    return {
        op: frozenset(dtype for dtype, mark in zip(dtypes, marks, strict=True) if mark == "1")
        for op, *marks in rows
    }
