"""Fused attention. The ops differ in how they lay out their inputs, and share one formula."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT32, INT64, Array
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.engine.op import Arrays, Op, Saved, Shape, Shaped, Spec
from simamp.ops import attention_tiles as tiles
from simamp.ops.attention_launch import Launch, backward_launch, forward_launch, split_launch
from simamp.ops.layout import Transpose
from simamp.ops.products import Matmul
from simamp.ops.shapes import has_rank

WIDEST_FLASH_HEAD = 256
_ALL = slice(None)

X = TypeVar("X", bound=Shaped)


class Operands(NamedTuple, Generic[X]):
    """Any of the ops' inputs, by name. q, k and v are (batch, position, head, width)."""

    q: X
    k: X
    v: X
    mask: X | None = None
    seed_and_offset: X | None = None
    #: Where each sequence starts, and the last one ends, if they lie end to end in a batch of 1.
    q_starts: X | None = None
    k_starts: X | None = None
    row_bounds: X | None = None


class Part(NamedTuple):
    """Sequences of one length: their place in the batch of sequences, and their positions."""

    sequences: slice
    rows: slice
    keys: slice


class Attention(Op, kw_only=True):
    """softmax(q @ k.T * scale + mask) @ v.

    It also gives the weights if asked, each query's log of the sum of exponentials, and the seed
    and offset of its dropout.
    """

    differentiable = 3
    replaces = (Matmul, Transpose)  # With which the unfused form ends.
    #: The weights and the logs are padded to a multiple of this.
    padding: ClassVar[int] = 128

    is_causal: bool = False
    #: By default 1 / sqrt(width).
    scale: float | None = None
    dropout: float = 0.0
    stream: Stream | None = None
    gives_weights: bool = False
    #: The mask may have another dtype than q.
    widens_mask: bool = False
    #: The most queries and keys in a sequence, if they lie end to end.
    longest: tuple[int, int] | None = None

    def named(self, *inputs: Any) -> Operands[Any]:
        """Takes arrays, or only their shapes and dtypes."""
        raise NotImplementedError

    def infer(self, *inputs: Shaped | None) -> tuple[Spec | None, ...]:
        given = self._named_specs(inputs)
        self.check(given)
        q, shape = given.q, self._weights_shape(given)
        padded = (*shape[:2], *(n + -n % self.padding for n in shape[2:]))
        return (
            Spec(self.result_shape((*q.shape[:3], given.v.shape[3])), q.dtype),
            Spec(padded, q.dtype) if self.gives_weights else None,
            Spec(padded[:3], FLOAT64 if q.dtype == FLOAT64 else FLOAT32),
            Spec((2,), INT64),
        )

    def check(self, given: Operands[Spec]) -> None:
        q, k, v, mask = given[:4]
        for x in (q, k, v):
            has_rank(self, x, 4)
        alike = [k, v] if mask is None or self.widens_mask else [k, v, mask]
        if any(x.dtype != q.dtype for x in alike):
            dtypes = ", ".join(x.dtype.name for x in (q, *alike))
            raise self.invalid(f"q, k, v and any mask need one dtype, but are {dtypes}.")
        fit = k.shape[:3] == v.shape[:3] and q.shape[::3] == k.shape[::3]
        if not fit or not k.shape[2] or q.shape[2] % k.shape[2] != 0:
            raise self.invalid(f"q {q.shape}, k {k.shape} and v {v.shape} do not fit together.")
        if mask is not None and not _spreads(mask.shape, shape := self._weights_shape(given)):
            raise self.invalid(f"the mask {mask.shape} does not fit the scores {shape}.")
        if any(x is not None and x.dtype != INT32 for x in (given.q_starts, given.k_starts)):
            raise self.invalid("the sequences' starts must be int32.")
        if not 0 <= self.dropout < 1:
            raise self.invalid(f"dropout must be at least 0 and below 1, not {self.dropout}.")

    def result_shape(self, shape: Shape) -> Shape:
        return shape

    def multiplications(self, result: Shaped, *inputs: Any) -> int:
        given = self._named_specs(inputs)
        return math.prod(self._weights_shape(given)) * (given.q.shape[3] + given.v.shape[3])

    def advance(self, *inputs: Any) -> int:
        return 32 * math.prod(self._weights_shape(self._named_specs(inputs))[:2])

    def forward(self, on: Arithmetic, *inputs: Array | None) -> Arrays:
        given, specs = self.named(*inputs), self.infer(*inputs)
        out = np.zeros((*given.q.shape[:3], given.v.shape[3]), given.q.dtype)
        weights, lse = (x if x is None else np.zeros(x.shape, out.dtype) for x in specs[1:3])
        assert lse is not None
        seed = given.seed_and_offset
        if seed is None:
            seed = np.array([n % 2**64 for n in self.stream or (0, 0)], np.uint64).view(INT64)
        for part, problem in self._problems(on, given, seed):
            result, own = tiles.attend(on, problem, self.launch(on, problem))
            rows, keys = problem.q.shape[2], problem.k.shape[2]
            out[:, part.rows], lse[part.sequences, :, :rows] = result.swapaxes(1, 2), own
            if weights is not None:
                weights[part.sequences, :, :rows, :keys] = tiles.signed_weights(on, problem, own)
        return out.reshape(self.result_shape(out.shape)), weights, lse, seed

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Arrays:
        inputs = (x if x is None else saved.input(i) for i, x in enumerate(saved.inputs))
        given = self.named(*inputs)
        q, k, v, mask = given[:4]
        dy, out = (x.reshape(*q.shape[:3], v.shape[3]) for x in (dy, saved.y))
        dq, dk, dv = (np.zeros((*x.shape[:2], q.shape[2], x.shape[3]), q.dtype) for x in (q, k, v))
        wants_mask = self.differentiable == 4 and saved.wanted[3]
        dmask = np.zeros(self._weights_shape(given), q.dtype) if wants_mask else None
        launch = backward_launch(on.device, q.shape[3])
        for part, problem in self._problems(on, given, saved.outputs[3]):
            own_dy, own_out = (x[:, part.rows].swapaxes(1, 2) for x in (dy, out))
            lse = saved.output(2)[part.sequences, :, : problem.q.shape[2]]
            dbias = None if dmask is None else dmask[part.sequences]
            grads = tiles.gradients(on, problem, launch, own_dy, own_out, lse, dbias)
            dq[:, part.rows], dk[:, part.keys], dv[:, part.keys] = (x.swapaxes(1, 2) for x in grads)
        dk, dv = (_over_sharers(on, x, k.shape[2]) for x in (dk, dv))
        if mask is None or dmask is None:
            return self.arranged(dq, dk, dv)
        return dq, dk, dv, _summed_to(on, dmask, mask.shape)

    def arranged(self, dq: Array, dk: Array, dv: Array) -> Arrays:
        """The gradients, laid out as the inputs are."""
        return dq, dk, dv

    def launch(self, on: Arithmetic, problem: tiles.Problem) -> Launch:
        width = problem.q.shape[3]
        return forward_launch(on.device, width, is_causal=self.is_causal, drops=self.dropout > 0)

    def masked(self, problem: tiles.Problem, bias: Array | None) -> tiles.Problem:
        """A causal mask takes the place of any other, and lets the last query see the last key."""
        if self.is_causal:
            return problem._replace(diagonal=problem.k.shape[2] - problem.q.shape[2])
        return problem._replace(bias=bias)

    def spans(self, starts: Array, longest: int, total: int) -> list[slice]:
        """The positions of each sequence."""
        spans = [slice(*pair) for pair in itertools.pairwise(starts.tolist())]
        if not all(0 <= x.start <= x.stop <= min(x.start + longest, total) for x in spans):
            problem = f"sequences that start at {starts.tolist()} do not fit {total} positions"
            raise self.invalid(f"{problem}, with at most {longest} in each.")
        return spans

    def _named_specs(self, inputs: tuple[Shaped | None, ...]) -> Operands[Spec]:
        return self.named(*(x if x is None else Spec(x.shape, x.dtype) for x in inputs))

    def _weights_shape(self, given: Operands[Any]) -> Shape:
        batch, length, heads, _ = given.q.shape
        if self.longest is None or given.q_starts is None:
            return batch, heads, length, given.k.shape[1]
        return given.q_starts.shape[0] - 1, heads, *self.longest

    def _parts(self, given: Operands[Array]) -> list[Part]:
        if self.longest is None or given.q_starts is None or given.k_starts is None:
            return [Part(_ALL, _ALL, _ALL)]
        rows = self.spans(given.q_starts, self.longest[0], given.q.shape[1])
        keys = self.spans(given.k_starts, self.longest[1], given.k.shape[1])
        if len(rows) != len(keys):
            raise self.invalid(f"there are {len(rows)} sequences of q, but {len(keys)} of k.")
        return [Part(slice(i, i + 1), rows[i], keys[i]) for i in range(len(rows))]

    def _problems(
        self, on: Arithmetic, given: Operands[Array], seed: Array
    ) -> Iterator[tuple[Part, tiles.Problem]]:
        heads, width = given.q.shape[2:]
        scale = float(1 / on.sqrt(on.constant(width))) if self.scale is None else self.scale
        streams = itertools.repeat(None) if not self.dropout else Stream(*seed.tolist()).branches()
        if self.dropout:
            on.rests_on("assumed", "which weights its dropout strikes")
        if given.mask is not None or given.row_bounds is not None:
            on.rests_on("assumed", "how its mask joins the scores")
        for part, stream in zip(self._parts(given), streams, strict=False):
            q = given.q[:, part.rows].swapaxes(1, 2)
            k, v = (_shared(x[:, part.keys].swapaxes(1, 2), heads) for x in (given.k, given.v))
            problem = tiles.Problem(q, k, v, scale, dropout=self.dropout, stream=stream)
            if given.row_bounds is not None:
                problem = problem._replace(hidden=_hidden(given.row_bounds, q, self.is_causal))
            bias = given.mask
            if bias is not None:
                bias = np.broadcast_to(bias, self._weights_shape(given))[part.sequences]
            if q.size:
                yield part, self.masked(problem, bias)


class Flash(Attention):
    """What the forms of flash attention have in common."""

    def check(self, given: Operands[Spec]) -> None:
        super().check(given)
        if given.q.shape[3] > WIDEST_FLASH_HEAD:
            raise self.invalid(f"heads may be {WIDEST_FLASH_HEAD} wide, not {given.q.shape[3]}.")
        if given.mask is not None:
            has_rank(self, given.mask, 4)
        if self.gives_weights and not self.dropout:
            raise self.invalid("return_softmax is only supported when dropout > 0.0.")


class FlashAttention(Flash):
    name = "flash_attn"

    def named(self, *inputs: Any) -> Operands[Any]:
        q, k, v, seed, mask = inputs
        return Operands(q, k, v, mask, seed)

    def launch(self, on: Arithmetic, problem: tiles.Problem) -> Launch:
        may_split = problem.bias is None and not self.dropout
        split = may_split and split_launch(on.device, problem.q.shape, problem.k.shape[2])
        return split or super().launch(on, problem)


class FlashMaskAttention(Flash):
    """For each key, one to four bounds give the ranges of queries that it is hidden from."""

    name = "flashmask_attention"

    def named(self, *inputs: Any) -> Operands[Any]:
        q, k, v, bounds, seed = inputs
        return Operands(q, k, v, None, seed, row_bounds=bounds)

    def check(self, given: Operands[Spec]) -> None:
        super().check(given)
        bounds, (batch, keys, heads, _) = given.row_bounds, given.k.shape
        assert bounds is not None
        has_rank(self, bounds, 4)
        fit = bounds.shape[::2] == (batch, keys) and bounds.shape[1] in (1, heads, given.q.shape[2])
        if bounds.dtype != INT32 or not fit or bounds.shape[3] not in (1, 2, 4):
            raise self.invalid(
                "startend_row_indices must be int32 of (batch, head, key, 1, 2 or 4), "
                f"not {bounds.dtype.name} of {bounds.shape}."
            )


class PackedFlashAttention(FlashAttention):
    """q, k and v are one tensor of (batch, position, sharers + 2, head, width)."""

    name = "flash_attn_qkvpacked"
    differentiable = 1

    def named(self, *inputs: Any) -> Operands[Any]:
        qkv, seed, mask = inputs
        has_rank(self, qkv, 5)
        return Operands(*_unpacked(qkv), mask, seed)

    def arranged(self, dq: Array, dk: Array, dv: Array) -> Arrays:
        return (_packed(dq, dk, dv),)


class UnpaddedFlashAttention(Flash):
    """The sequences lie end to end, in (position, head, width)."""

    name = "flash_attn_unpadded"

    def named(self, *inputs: Any) -> Operands[Any]:
        q, k, v, q_starts, k_starts, seed, mask = inputs
        for x in (q, k, v):
            has_rank(self, x, 3)
        return Operands(_batched(q), _batched(k), _batched(v), mask, seed, q_starts, k_starts)

    def result_shape(self, shape: Shape) -> Shape:
        return shape[1:]

    def arranged(self, dq: Array, dk: Array, dv: Array) -> Arrays:
        return dq[0], dk[0], dv[0]


class UnpaddedPackedFlashAttention(UnpaddedFlashAttention, kw_only=True):
    name = "flash_attn_varlen_qkvpacked"
    differentiable = 1
    #: Each sequence has the room of the longest after all.
    is_padded: bool = False

    def named(self, *inputs: Any) -> Operands[Any]:
        qkv, q_starts, k_starts, seed, mask = inputs
        has_rank(self, qkv, 4)
        return Operands(*_unpacked(_batched(qkv)), mask, seed, q_starts, k_starts)

    def spans(self, starts: Array, longest: int, total: int) -> list[slice]:
        spans = super().spans(starts, longest, total)
        if not self.is_padded:
            return spans
        if len(spans) * longest > total:
            raise self.invalid(f"{len(spans)} padded sequences of {longest} exceed {total}.")
        return [slice(i * longest, i * longest + x.stop - x.start) for i, x in enumerate(spans)]

    def arranged(self, dq: Array, dk: Array, dv: Array) -> Arrays:
        return (_packed(dq, dk, dv)[0],)


class MemoryEfficientAttention(Attention):
    """CUTLASS's kernel, which also takes float32. Flash attention's walk stands in for its own."""

    name = "memory_efficient_attention"
    differentiable = 4
    padding = 32

    def named(self, *inputs: Any) -> Operands[Any]:
        q, k, v, bias, q_starts, k_starts = inputs
        return Operands(q, k, v, bias, None, q_starts, k_starts)

    def check(self, given: Operands[Spec]) -> None:
        super().check(given)
        if given.q.shape[2] != given.k.shape[2]:
            raise self.invalid("The head number of Query, Key, Value should be equal.")

    def masked(self, problem: tiles.Problem, bias: Array | None) -> tiles.Problem:
        """A causal mask joins the bias, and lets the first query see the first key."""
        diagonal = 0 if self.is_causal else None
        return problem._replace(diagonal=diagonal, bias=bias, scales_first=True)


def _spreads(shape: Shape, over: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(over), strict=False)
    return len(shape) <= len(over) and all(a in (1, b) for a, b in pairs)


def _batched(x: Any) -> Any:
    return Spec((1, *x.shape), x.dtype) if isinstance(x, Spec) else x[None]


def _unpacked(qkv: Any) -> tuple[Any, Any, Any]:
    *lead, groups, heads, width = qkv.shape
    q_shape = (*lead, (groups - 2) * heads, width)
    if isinstance(qkv, Spec):
        shared = Spec((*lead, heads, width), qkv.dtype)
        return Spec(q_shape, qkv.dtype), shared, shared
    return qkv[:, :, :-2].reshape(q_shape), qkv[:, :, -2], qkv[:, :, -1]


def _packed(q: Array, k: Array, v: Array) -> Array:
    joined = np.concatenate([q, k, v], 2)
    return joined.reshape(*k.shape[:2], joined.shape[2] // k.shape[2], *k.shape[2:])


def _shared(x: Array, heads: int) -> Array:
    """Each head of (batch, head, ...), once for each of the query heads that share it."""
    return x if x.shape[1] == heads else np.repeat(x, heads // x.shape[1], 1)


def _over_sharers(on: Arithmetic, grad: Array, heads: int) -> Array:
    """Each query head's gradient of a shared head is stored, and so rounded, before the sum."""
    *lead, count, width = grad.shape
    if count == heads:
        return grad
    return on.sum(on.round(grad).reshape(*lead, heads, count // heads, width), (3,))


def _summed_to(on: Arithmetic, grad: Array, shape: Shape) -> Array:
    full = (1,) * (grad.ndim - len(shape)) + shape
    axes = tuple(axis for axis, n in enumerate(full) if n != grad.shape[axis])
    return (on.sum(grad, axes) if axes else grad).reshape(shape)


def _hidden(bounds: Array, q: Array, is_causal: bool) -> tuple[tuple[Array, Array], ...]:
    """A range below the diagonal, then one above it. An edge stands in for a missing bound."""
    bounds = bounds if bounds.shape[1] == 1 else _shared(bounds, q.shape[1])
    start, *others = np.moveaxis(bounds, 3, 0)[:, :, :, None]
    first, last = np.zeros_like(start), np.full_like(start, q.shape[2])
    if len(others) == 3:
        return (start, others[0]), (others[1], others[2])
    if others and not is_causal:
        return (start, last), (first, others[0])
    return ((start, others[0] if others else last),)
