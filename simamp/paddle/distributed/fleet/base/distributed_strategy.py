"""How the ranks share the work."""

from typing import Any

from simamp.framework.handover import paddles_own

__all__ = ["DistributedStrategy"]

_UNUSED_BY_DEFAULT = ("mp", "pp", "sharding", "sep", "ep", "moe_sharding", "cp", "cp_sharding")


class _Degrees(dict[str, Any]):
    def __init__(self, owner: "DistributedStrategy") -> None:
        super().__init__({"dp_degree": -1} | {f"{kind}_degree": 1 for kind in _UNUSED_BY_DEFAULT})
        self._owner = owner

    def __missing__(self, key: str) -> object:
        return self._owner._in_full().hybrid_configs[key]


class DistributedStrategy:
    """Holds the degrees. Once any other setting is used, it stands for Paddle's strategy."""

    __slots__ = ("_degrees", "_finds_unused", "_paddles")

    def __init__(self) -> None:
        self._paddles: Any = None
        self._degrees, self._finds_unused = _Degrees(self), False

    @property
    def hybrid_configs(self) -> dict[str, Any]:
        """Among how many ranks each kind of work is split. -1 stands for all that are left."""
        return self._degrees if self._paddles is None else self._paddles.hybrid_configs

    @hybrid_configs.setter
    def hybrid_configs(self, configs: dict[str, Any]) -> None:
        if self._paddles is None and configs.keys() <= self._degrees.keys():
            self._degrees.update(configs)
        else:
            self._in_full().hybrid_configs = configs

    @property
    def find_unused_parameters(self) -> bool:
        return self._finds_unused

    @find_unused_parameters.setter
    def find_unused_parameters(self, flag: bool) -> None:
        self._finds_unused = flag
        if self._paddles is not None:
            self._paddles.find_unused_parameters = flag

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in DistributedStrategy.__slots__:
            raise AttributeError(name)
        return getattr(self._in_full(), name)

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            setattr(self._in_full(), name, value)

    def __repr__(self) -> str:
        return (
            f"DistributedStrategy({self._degrees})"
            if self._paddles is None
            else repr(self._paddles)
        )

    def _is_plain(self) -> bool:
        """Whether it asks for no more than data parallelism alone, or sharding alone."""
        split = {name for name, degree in self._degrees.items() if degree != 1}
        if self._degrees["dp_degree"] < 1:
            split.remove("dp_degree")
        return self._paddles is None and split in (set(), {"dp_degree"}, {"sharding_degree"})

    def _in_full(self) -> Any:
        if self._paddles is None:
            full = paddles_own(__name__, "DistributedStrategy")()
            unset = _Degrees(self)
            full.hybrid_configs = {k: v for k, v in self._degrees.items() if v != unset[k]}
            full.find_unused_parameters = bool(self._finds_unused)
            self._paddles = full
        return self._paddles
