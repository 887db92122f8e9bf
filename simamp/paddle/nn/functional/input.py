"""Turning indices into vectors."""

from simamp.framework.keyword_aliases import aliased
from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor, run
from simamp.ops import creation, indexing

__all__ = ["embedding", "one_hot"]


@aliased
def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    refuse(
        "nn.functional.embedding",
        max_norm=max_norm,
        sparse=sparse,
        scale_grad_by_freq=scale_grad_by_freq,
    )
    rows = weight.shape[0]
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise ValueError(f"padding_idx must be within [-{rows}, {rows})")
    return run(indexing.Embedding(None if padding_idx is None else padding_idx % rows), weight, x)


@aliased
def one_hot(x: Tensor, num_classes: int = -1, name: str | None = None) -> Tensor:
    return run(creation.OneHot(int(x.max()) + 1 if num_classes == -1 else int(num_classes)), x)
