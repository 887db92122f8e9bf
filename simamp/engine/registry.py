"""Every declared op, under each name that Paddle has for it. Declaring an op registers it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    from simamp.engine.op import Op


class Names(NamedTuple):
    #: In AMP lists, statistics, kernel tables and events.
    legacy: str
    #: In PIR and the NaN checker.
    phi: str
    #: In programs of the old IR.
    old_ir: str
    #: In `paddle._C_ops`. None for an op that only Paddle's C++ calls.
    c_ops: str | None

    @classmethod
    def of(cls, legacy: str, *, phi: str = "", old_ir: str = "", c_ops: str | None = "") -> Self:
        """Those not given follow Paddle's usual pattern."""
        phi = phi or legacy.removeprefix("reduce_").removesuffix("_v2")
        return cls(legacy, phi, old_ir or legacy.rstrip("_"), phi if c_ops == "" else c_ops)

    def of_gradient(self) -> "Names":
        legacy, phi, old_ir = (f"{name.rstrip('_')}_grad" for name in self[:3])
        return Names(legacy, phi, old_ir, None)


class Entry(NamedTuple):
    names: Names
    kind: "type[Op]"


_entries: dict[str, Entry] = {}
#: By legacy name. It is whole once `simamp.ops` has been imported.
OPS: Mapping[str, Entry] = MappingProxyType(_entries)


def register(kind: "type[Op]", names: Names) -> None:
    if names.legacy in _entries:
        raise TypeError(f"{_entries[names.legacy].kind} already declares the op {names.legacy}.")
    _entries[names.legacy] = Entry(names, kind)
