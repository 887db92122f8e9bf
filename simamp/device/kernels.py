"""Kernel tables: the float dtypes that each op has a kernel for.

A table is the file ``kernels/<name>@<revision>.csv``. A bare name means revision 1, for good.
From revision 2 on, the column `source` says where each row comes from.
"""

import csv
import hashlib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import msgspec

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the folder inside the package; a checkout holds it beside the package.
BUILT_IN_FOLDER = (_PACKAGE if (_PACKAGE / "devices").is_dir() else _PACKAGE.parent) / "devices"

_DTYPES = ("float32", "float16", "bfloat16", "float64")
_UNLISTED = "*"
_COMMIT = "Paddle's registrations at commit {source}, in the table {table}."
_SOURCES = {
    "later": "A later copy of the op's file in Paddle, of unknown date, in the table {table}.",
    "2.6.2": "The registry of paddlepaddle-gpu 2.6.2, in the table {table}.",
    "assumed": "Its row in the table {table} follows a related op's, or CUDA's.",
}
# The first golden files' digests cover no table, so these count only once they have been edited.
_FIRST_TABLES = {
    "cpu": "061c0a88add5ca26",
    "gpu": "4a59f0a9bea81e9b",
    "xpu1": "e3e39fa5a14a4a07",
    "xpu2": "4d3963534612254a",
    "xpu3": "60cd914cd8461f94",
}
_FIRST_OPS = "96aff595858b874a"


def digest_of(facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()[:16]


def short_name(table: str) -> str:
    return table.removesuffix("@1")


@cache
def table_names() -> frozenset[str]:
    return frozenset(short_name(path.stem) for path in BUILT_IN_FOLDER.glob("kernels/*@*.csv"))


def kernel_dtypes(table: str, op: str) -> frozenset[str]:
    rows = _rows(table)
    return rows.get(op, rows.get(_UNLISTED, frozenset()))


def row_source(table: str, op: str) -> str:
    """What the table says of where the op's row comes from, if anything."""
    source = _sources(table).get(op, "")
    return source and _SOURCES.get(source, _COMMIT).format(table=table, source=source)


def why_assumed(table: str, op: str) -> str:
    """Empty if the op's row rests on Paddle's source, or if the table is a whole list."""
    if op not in _rows(table) and _UNLISTED in _rows(table):
        return f"The table {table} has no row for it, and gives such an op every dtype."
    return row_source(table, op) if _sources(table).get(op) == "assumed" else ""


@cache
def known_ops(*tables: str) -> frozenset[str]:
    """The ops of the first tables and of these. A later table reaches only those who name it."""
    return frozenset(op for table in (*_FIRST_TABLES, *tables) for op in _rows(table)) - {_UNLISTED}


def table_digests(tables: Iterable[str]) -> dict[str, str]:
    """What these tables add to a descriptor's digest: nothing, if they are as first released."""
    released = _FIRST_TABLES | {_UNLISTED: _FIRST_OPS}
    now = {table: digest_of(_rows(table)) for table in tables} | {_UNLISTED: digest_of(known_ops())}
    return {table: digest for table, digest in now.items() if digest != released.get(table)}


@cache
def _rows(table: str) -> Mapping[str, frozenset[str]]:
    return {
        row["op"]: frozenset(dtype for dtype in _DTYPES if row[dtype] == "1")
        for row in _read(table)
    }


@cache
def _sources(table: str) -> Mapping[str, str]:
    return {row["op"]: row.get("source", "") for row in _read(table)}


def _read(table: str) -> list[dict[str, str]]:
    stem = table if "@" in table else f"{table}@1"
    with (BUILT_IN_FOLDER / "kernels" / f"{stem}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
