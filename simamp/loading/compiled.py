"""The names that Paddle's compiled library defines, and the members of its main classes."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

_LIBRARY = "paddle.base.libpaddle"
# These modules only gather the library's ops.
_GATHERED = {
    "paddle._C_ops": (f"{_LIBRARY}.eager.ops", f"{_LIBRARY}.pir.ops"),
    "paddle._legacy_C_ops": (f"{_LIBRARY}.eager.ops.legacy",),
    "paddle._pir_ops": (f"{_LIBRARY}.pir.ops",),
}


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("names.toml").read_text(encoding="utf-8"))


@cache
def compiled_names(module: str) -> frozenset[str]:
    """Empty for a module that is written in Python."""
    listed = (_table()["modules"].get(part, "") for part in _GATHERED.get(module, [module]))
    return frozenset(" ".join(listed).split())


def member_homes() -> Mapping[str, Mapping[str, str]]:
    """For each class and each place that defines members of it, their names."""
    return _table()["members"]
