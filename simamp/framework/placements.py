"""How a tensor would lie on a mesh of ranks. Model files name these while they are imported."""

from dataclasses import KW_ONLY, dataclass

from simamp.framework.lacking import refuse


class Placement:
    def is_shard(self, dim: int | None = None) -> bool:
        return isinstance(self, Shard) and dim in (None, self.dim)

    def is_replicated(self) -> bool:
        return isinstance(self, Replicate)

    def is_partial(self) -> bool:
        return isinstance(self, Partial)


@dataclass(frozen=True)
class Replicate(Placement):
    pass


@dataclass(frozen=True)
class Shard(Placement):
    dim: int
    _: KW_ONLY
    split_factor: int = 1

    def get_dim(self) -> int:
        return self.dim

    def get_split_factor(self) -> int:
        return self.split_factor

    def __repr__(self) -> str:
        split = f", split_factor={self.split_factor}" if self.split_factor != 1 else ""
        return f"Shard(dim={self.dim}{split})"


@dataclass(frozen=True)
class Partial(Placement):
    """The tensor is the sum of what the ranks hold."""

    def __init__(self, reduce_type: object = None) -> None:
        refuse("distributed.Partial", reduce_type=reduce_type)

    def __repr__(self) -> str:
        return "Partial(reduce_type=SUM)"
