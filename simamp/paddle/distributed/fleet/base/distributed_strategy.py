"""How the ranks share the work."""

__all__ = ["DistributedStrategy"]

_UNUSED_BY_DEFAULT = ("mp", "pp", "sharding", "sep", "ep", "moe_sharding", "cp", "cp_sharding")


class DistributedStrategy:
    """Setting anything else fails, since it would have no effect."""

    __slots__ = ("_degrees", "find_unused_parameters")

    def __init__(self) -> None:
        self._degrees = {"dp_degree": -1} | {f"{kind}_degree": 1 for kind in _UNUSED_BY_DEFAULT}
        self.find_unused_parameters = False

    @property
    def hybrid_configs(self) -> dict[str, int]:
        """Among how many ranks each kind of work is split. -1 stands for all that are left."""
        return self._degrees

    @hybrid_configs.setter
    def hybrid_configs(self, configs: dict[str, int]) -> None:
        self._degrees = self._degrees | configs
