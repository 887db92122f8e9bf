"""The ops of layers that are split among ranks."""

import numpy as np

from simamp.arithmetic.rounding import widen
from simamp.framework.lacking import lacks
from simamp.framework.process_group import ring_with
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Tensor, run
from simamp.ops import tensor_parallel as ops

__all__ = [
    "c_concat", "c_embedding", "c_identity", "c_softmax_with_cross_entropy", "c_split",
    "mp_allreduce_sum",
]  # fmt: skip


def c_identity(x: Tensor, ring_id: int, use_calc_stream: bool, use_model_parallel: bool) -> Tensor:
    return run(ops.Identity(), x)


def mp_allreduce_sum(x: Tensor, ring_id: int = 0) -> Tensor:
    return run(ops.SumOverRanks(), x, _everyones("mp_allreduce_sum", x, ring_id))


def c_split(
    x: Tensor, rank: int = 0, nranks: int = 1, ring_id: int = 0, use_model_parallel: bool = True
) -> Tensor:
    return run(ops.Split(rank, nranks), x)


def c_concat(
    x: Tensor, rank: int, nranks: int, ring_id: int, use_calc_stream: bool, use_model_parallel: bool
) -> Tensor:
    return run(ops.Concat(rank, nranks), x, _everyones("c_concat", x, ring_id, nranks))


def c_embedding(weight: Tensor, x: Tensor, start_index: int = 0, vocab_size: int = -1) -> Tensor:
    return run(ops.Embedding(start_index, vocab_size), weight, x)


def c_softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    ignore_index: int = -100,
    ring_id: int = 0,
    rank: int = 0,
    nranks: int = 0,
) -> tuple[Tensor, Tensor]:
    op = ops.CrossEntropy(rank, nranks, ignore_index)
    if label.ndim == logits.ndim > 0 and label.shape[-1] > 1:
        lacks(f"{op.name} with several labels for a row")
    everyones = [_everyones(op.name, x, ring_id, nranks) for x in (logits, label)]
    loss, softmax = run.outputs(op, logits, label, *everyones)
    return softmax, loss


def _everyones(call: str, x: Tensor, ring_id: int, nranks: int | None = None) -> Tensor:
    """Each rank's `x`, stacked. It is widened, so that AMP has no cast to add for it."""
    if is_static():
        lacks("collective calls in static programs")
    ring = ring_with(ring_id)
    if nranks not in (None, count := len(ring.ranks)):
        raise ValueError(f"(InvalidArgument) {call}: the group has {count} ranks, not {nranks}.")
    return Tensor._of(widen(np.stack(ring.from_all(call, x._array))), x._place)
