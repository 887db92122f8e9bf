"""How the ranks share the work."""

__all__ = ["DistributedStrategy"]


class DistributedStrategy:
    """Setting anything else fails, since it would have no effect."""

    __slots__ = ("find_unused_parameters", "hybrid_configs")

    def __init__(self) -> None:
        self.hybrid_configs: dict[str, int] = {}
        self.find_unused_parameters = False
