"""Ops on runs, lengths and ids along an axis."""

import math

import numpy as np

from simamp.arithmetic.formats import BOOL, INT32, INT64, Array, DType
from simamp.device import Arithmetic
from simamp.engine.op import UNKNOWN, Op, Saved, Shaped, Spec
from simamp.ops.scattering import combined, has_shape
from simamp.ops.shapes import has_rank, is_index, one_axis, same_dtype, with_length


def _sum_of_repeats(on: Arithmetic, dy: Array, axis: int, repeats: Array) -> Array:
    dy = np.moveaxis(dy, axis, 0)
    zeros = np.zeros((repeats.size, *dy.shape[1:]), dy.dtype)
    sources = np.repeat(np.arange(repeats.size), repeats)
    return np.moveaxis(combined(on, zeros, sources, dy, np.add), 0, axis)


class RepeatInterleave(Op):
    name = "repeat_interleave"
    repeats: int
    axis: int

    def infer(self, x: Shaped) -> Spec:
        if self.repeats <= 0 or not x.shape:
            raise self.invalid(f"the shape {list(x.shape)} cannot repeat {self.repeats} times.")
        axis = one_axis(self, self.axis, len(x.shape))
        return Spec(with_length(x.shape, axis, x.shape[axis] * self.repeats), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.repeat(x, self.repeats, self.axis)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return _sum_of_repeats(on, dy, self.axis, np.full(saved.shape()[self.axis], self.repeats))


class RepeatEach(Op):
    """The second input says how often each slice repeats."""

    name = "repeat_interleave_with_tensor_index"
    differentiable = 1
    shape_depends_on_values = True
    axis: int
    #: What the repeats must add up to, or -1.
    total: int

    def infer(self, x: Shaped, repeats: Shaped) -> Spec:
        is_index(self, repeats)
        axis = one_axis(self, self.axis, len(x.shape))
        has_shape(self, "repeats", repeats.shape, x.shape[axis : axis + 1])
        return Spec(with_length(x.shape, axis, UNKNOWN), x.dtype)

    def forward(self, on: Arithmetic, x: Array, repeats: Array) -> Array:
        if np.any(repeats < 0):
            raise self.invalid("repeats must not be negative.")
        if self.total not in (-1, repeats.sum()):
            raise self.invalid(f"output_size is {self.total}, but there are {repeats.sum()}.")
        return np.repeat(x, repeats, self.axis)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return _sum_of_repeats(on, dy, self.axis, saved.inputs[1])


class UniqueConsecutive(Op):
    """Gives the first of each run, and on request each element's run, and each run's length."""

    name = "unique_consecutive"
    differentiable = 0
    shape_depends_on_values = True
    #: Compare whole slices along it. None compares the elements.
    axis: int | None
    with_inverse: bool
    with_counts: bool
    index_dtype: DType

    def infer(self, x: Shaped) -> tuple[Spec | None, ...]:
        if self.index_dtype not in (INT32, INT64):
            raise self.invalid(f"dtype must be int32 or int64, not {self.index_dtype}.")
        shape = (math.prod(x.shape),) if self.axis is None or not x.shape else x.shape
        axis = one_axis(self, self.axis or 0, len(shape))
        return (
            Spec(with_length(shape, axis, UNKNOWN), x.dtype),
            Spec((shape[axis],), self.index_dtype) if self.with_inverse else None,
            Spec((UNKNOWN,), self.index_dtype) if self.with_counts else None,
        )

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, ...]:
        x, axis = (x.reshape(-1), 0) if self.axis is None else (np.atleast_1d(x), self.axis)
        slices = np.moveaxis(x, axis, 0)
        is_new = np.ones(len(slices), BOOL)
        is_new[1:] = (slices[1:] != slices[:-1]).any(tuple(range(1, x.ndim)))
        run = np.cumsum(is_new) - 1
        return x.compress(is_new, axis), run, np.bincount(run)


class SequenceMask(Op):
    name = "sequence_mask"
    differentiable = 0
    width: int
    dtype: DType

    def infer(self, lengths: Shaped) -> Spec:
        return Spec((*lengths.shape, self.width), self.dtype)

    def forward(self, on: Arithmetic, lengths: Array) -> Array:
        return np.arange(self.width) < lengths[..., None]


class GatherTree(Op):
    """Follows each beam of a search back from the last step."""

    name = "gather_tree"
    differentiable = 0

    def infer(self, ids: Shaped, parents: Shaped) -> Spec:
        is_index(self, ids)
        has_rank(self, ids, 3)
        has_shape(self, "parents", parents.shape, ids.shape)
        return Spec(ids.shape, ids.dtype)

    def forward(self, on: Arithmetic, ids: Array, parents: Array) -> Array:
        steps, _, width = ids.shape
        result = np.empty_like(ids)
        beams = np.broadcast_to(np.arange(width), ids.shape[1:])
        for step in reversed(range(steps)):
            if np.any((beams < 0) | (beams >= width)):
                raise self.invalid(f"a parent is outside the range [0, {width}).")
            result[step] = np.take_along_axis(ids[step], beams, 1)
            beams = np.take_along_axis(parents[step], beams, 1)
        return result


class ShardIndex(Op):
    """Each id's place in one of several equal shards."""

    name = "shard_index"
    differentiable = 0
    id_count: int
    shard_count: int
    shard: int
    #: For the ids of other shards.
    elsewhere: int

    def infer(self, ids: Shaped) -> Spec:
        is_index(self, ids)
        if len(ids.shape) < 2 or ids.shape[-1] != 1:
            raise self.invalid(f"the ids have shape {list(ids.shape)}, but must be a column.")
        return Spec(ids.shape, ids.dtype)

    def forward(self, on: Arithmetic, ids: Array) -> Array:
        if np.any((ids < 0) | (ids >= self.id_count)):
            raise self.invalid(f"an id is outside the range [0, {self.id_count}).")
        size = -(-self.id_count // self.shard_count)
        return np.where(ids // size == self.shard, ids % size, self.elsewhere)


class Multiplex(Op):
    """Takes each row from the candidate that the first input names."""

    name = "multiplex"
    moves_data = True

    def infer(self, index: Shaped, *candidates: Shaped) -> Spec:
        if len(candidates) < 2 or len(candidates[0].shape) < 2:
            raise self.invalid("it needs two or more inputs, of two or more dimensions.")
        first = candidates[0]
        is_index(self, index)
        same_dtype(self, *candidates)
        has_shape(self, "the index", index.shape, (first.shape[0], 1))
        for other in candidates:
            has_shape(self, "each input", other.shape, first.shape)
        return Spec(first.shape, first.dtype)

    def kernel_dtype(self, index: Shaped, *candidates: Shaped) -> DType:
        return candidates[0].dtype

    def forward(self, on: Arithmetic, index: Array, *candidates: Array) -> Array:
        if np.any((index < 0) | (index >= len(candidates))):
            raise self.invalid(f"an index is outside the range [0, {len(candidates)}).")
        return np.stack(candidates)[index[:, 0], np.arange(len(index))]

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        gradients = np.zeros((len(saved.inputs) - 1, *dy.shape), dy.dtype)
        gradients[saved.inputs[0][:, 0], np.arange(len(dy))] = dy
        return None, *gradients
