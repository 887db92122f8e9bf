"""Runs, lengths and ids along an axis."""

from collections.abc import Sequence

from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.tensor import Tensor, run
from simamp.ops import sequences as ops

__all__ = [
    "gather_tree", "multiplex", "repeat_interleave", "repeat_interleave_with_tensor_index",
    "sequence_mask", "shard_index", "unique_consecutive",
]  # fmt: skip


def repeat_interleave(x: Tensor, repeats: int, axis: int, output_size: int = -1) -> Tensor:
    op = ops.RepeatInterleave(int(repeats), axis)
    result = run(op, x)
    if output_size != -1 and result.shape[axis] not in (-1, output_size):
        raise op.invalid(f"output_size is {output_size}, but there are {result.shape[axis]}.")
    return result


def repeat_interleave_with_tensor_index(
    x: Tensor, repeats: Tensor, axis: int, output_size: int = -1
) -> Tensor:
    return run(ops.RepeatEach(axis, output_size), x, repeats)


def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Sequence[int] = (),
    dtype: DTypeLike = "int64",
) -> tuple[Tensor, ...]:
    along = axis[0] if axis else None
    op = ops.UniqueConsecutive(along, return_inverse, return_counts, numpy_dtype(dtype))
    return tuple(run.outputs(op, x))


def sequence_mask(x: Tensor, max_len: int | Tensor, out_dtype: DTypeLike) -> Tensor:
    width = int(max_len)
    if width < 0:
        width = int(max(x._array.flat, default=0))
    return run(ops.SequenceMask(width, numpy_dtype(out_dtype)), x)


def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    return run(ops.GatherTree(), ids, parents)


def shard_index(
    input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Tensor:
    return run(ops.ShardIndex(index_num, nshards, shard_id, ignore_value), input)


def multiplex(inputs: Sequence[Tensor], index: Tensor) -> Tensor:
    return run(ops.Multiplex(), index, *inputs)
