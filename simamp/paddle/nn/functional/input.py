"""Turning indices into vectors."""

from simamp.framework.keyword_aliases import aliased
from simamp.framework.runtime import grad_mode
from simamp.framework.tensor import Tensor, run
from simamp.ops import creation
from simamp.ops.searching import Unique
from simamp.paddle import _C_ops
from simamp.paddle import tensor as T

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
    rows = weight.shape[0]
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise ValueError(f"padding_idx must be within [-{rows}, {rows})")
    padding = -1 if padding_idx is None else padding_idx % rows
    if max_norm and weight.size:
        _limit_norms(weight, x, max_norm, norm_type)
    if not scale_grad_by_freq:
        return _C_ops.embedding(x, weight, padding, sparse)
    if sparse:
        raise AttributeError("A sparse embedding cannot use scale_grad_by_freq.")
    return _C_ops.embedding_with_scaled_gradient(x, weight, padding)


def _limit_norms(weight: Tensor, x: Tensor, max_norm: float, norm_type: float) -> None:
    with grad_mode(False):
        ids = run(Unique(), x)
        rows = T.index_select(weight, ids)
        norms = T.norm(rows, p=norm_type, axis=1, keepdim=True)
        factors = T.where(norms > max_norm, max_norm / (norms + 1e-7), T.ones_like(norms))
        _C_ops.scatter_(weight, ids, rows * T.expand_as(factors, rows), True)


@aliased
def one_hot(x: Tensor, num_classes: int = -1, name: str | None = None) -> Tensor:
    return run(creation.OneHot(int(x.max()) + 1 if num_classes == -1 else int(num_classes)), x)
