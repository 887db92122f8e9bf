"""Attention as FlashAttention-2 computes it: a block of keys at a time, and never all the scores.

Arrays are (batch, head, position, width). Scores, maxima and sums are float32. The weights and
their gradients are rounded to the tensors' dtype, since they go back into the matrix unit.
"""

import itertools
import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.ops.attention_launch import Launch

_LOG2_E = 1.4426950408889634
_LN_2 = 0.6931471805599453
#: How many keys share a stream of dropout. Every block is a multiple of it.
_KEYS_TO_A_STREAM = 32


class Problem(NamedTuple):
    """Sequences of one length, with a head of keys and values for each head of queries."""

    q: Array
    k: Array
    v: Array
    scale: float
    #: If causal, query i sees the keys up to i + diagonal.
    diagonal: int | None = None
    #: Added to the scaled scores: (batch, head, query, key), as a broadcast view.
    bias: Array | None = None
    #: Ranges of queries that a key is hidden from. Each bound is (batch, head, 1, key).
    hidden: tuple[tuple[Array, Array], ...] = ()
    dropout: float = 0.0
    stream: Stream | None = None
    #: The scores are scaled before the bias joins them, and not inside the exponential.
    scales_first: bool = False

    @property
    def late_scale(self) -> float:
        return 1.0 if self.scales_first else self.scale

    def blocks(self, keys: range, size: int, rows: int) -> Iterator[tuple[slice, slice]]:
        """Each block of keys, after its queries: those of every tile of `rows` that sees it."""
        for start in keys[::size]:
            first = 0 if self.diagonal is None else max(start - self.diagonal, 0) // rows * rows
            if first < self.q.shape[2]:
                yield slice(first, self.q.shape[2]), slice(start, min(start + size, keys.stop))

    def scores(self, on: Arithmetic, rows: slice, keys: slice) -> Array:
        scores = on.accumulate(self.q[:, :, rows], _transposed(self.k[:, :, keys]))
        if self.scales_first:
            scores = scores * on.constant(self.scale)
        if self.bias is not None:
            scores = on.fma(self.bias[:, :, rows, keys], 1 / on.constant(self.late_scale), scores)
        row = np.arange(rows.start, rows.stop)[:, None]
        if self.diagonal is not None:
            is_ahead = np.arange(keys.start, keys.stop) > row + self.diagonal
            scores = np.where(is_ahead, on.constant(-math.inf), scores)
        for start, stop in self.hidden:
            is_hidden = (start[..., keys] <= row) & (row < stop[..., keys])
            scores = np.where(is_hidden, on.constant(-math.inf), scores)
        return scores

    def exponent(self, on: Arithmetic) -> Array:
        """What a score is multiplied by, for a power of 2."""
        return on.constant(float(on.constant(self.late_scale)) * _LOG2_E)

    def kept(self, rows: slice, keys: slice) -> Array | None:
        """Which weights dropout keeps. Both passes draw them, whatever their blocks."""
        if self.stream is None:
            return None
        first, last = keys.start // _KEYS_TO_A_STREAM, -(-keys.stop // _KEYS_TO_A_STREAM)
        shape = (*self.q.shape[:3], _KEYS_TO_A_STREAM)
        streams = itertools.islice(self.stream.branches(), first, last)
        kept = [stream.uniform(shape)[:, :, rows] >= np.float32(self.dropout) for stream in streams]
        return np.concatenate(kept, -1)[..., : keys.stop - keys.start]

    def keep(self, on: Arithmetic) -> Array:
        return 1 - on.constant(self.dropout)


def attend(on: Arithmetic, problem: Problem, launch: Launch) -> tuple[Array, Array]:
    """The result, and each query's log of the sum of exponentials, which is inf if it sees none."""
    keys = range(problem.k.shape[2])
    runs = (keys[start : start + launch.run] for start in keys[:: launch.run])
    parts = [_walk(on, problem, launch, run) for run in (runs if keys else [keys])]
    out, lse = parts[0] if len(parts) == 1 else _combined(on, parts)
    return out, np.where(lse == -math.inf, on.constant(math.inf), lse)[..., 0]


def _walk(on: Arithmetic, problem: Problem, launch: Launch, run: range) -> tuple[Array, Array]:
    """The online softmax: what has been summed so far shrinks whenever the maximum grows."""
    lead, real, exponent = problem.q.shape[:3], problem.q.dtype, problem.exponent(on)
    top = np.full((*lead, 1), -math.inf, real)
    totals = np.zeros((*lead, 4), real)
    out = np.zeros((*lead, problem.v.shape[3]), real)
    for rows, keys in reversed(list(problem.blocks(run, launch.keys, launch.rows))):
        at = np.s_[:, :, rows]
        scores = problem.scores(on, rows, keys)
        new_top = np.fmax(top[at], np.fmax.reduce(scores, -1, keepdims=True))
        shift = np.where(new_top == -math.inf, on.constant(0), new_top)
        shrink = on.exp2((top[at] - shift) * exponent)
        weights = _powers(on, problem, scores, shift, exponent)
        top[at], totals[at] = new_top, _thread_sums(on, totals[at], shrink, weights)
        if (kept := problem.kept(rows, keys)) is not None:
            weights = weights * kept
        out[at] = on.accumulate(on.round(weights), problem.v[:, :, keys], out[at] * shrink)

    total = _butterfly(totals)
    is_empty = ~(total > 0)
    factor = np.where(is_empty, on.constant(1), 1 / total) * (1 / problem.keep(on))
    lse = on.fma(top, on.constant(problem.late_scale), on.quick_log2(total) * on.constant(_LN_2))
    return out * factor, np.where(is_empty, on.constant(-math.inf), lse)


def _powers(on: Arithmetic, problem: Problem, scores: Array, shift: Array, unit: Array) -> Array:
    """exp(scaled scores - shift), where `unit` makes the shift an exponent of 2."""
    if problem.scales_first:
        return on.exp2((scores - shift) * unit)
    return on.exp2(scores * problem.exponent(on) - shift * unit)


def _thread_sums(on: Arithmetic, totals: Array, shrink: Array, weights: Array) -> Array:
    """Four threads share a row. Each adds two neighbours of every eight weights, in order."""
    first, *others = _dealt(weights, threads=4, each=2)
    return reduce(np.add, others, on.fma(totals, shrink, first))


def _combined(on: Arithmetic, parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Join the results of several runs of keys, each by its share of the sum."""
    lses = np.concatenate([lse for _, lse in parts], -1)
    top = lses.max(-1, keepdims=True)
    top = np.where(top == -math.inf, on.constant(0), top)
    threads = 1 << (len(parts) - 1).bit_length()
    total = _butterfly(_dealt(on.exp(lses - top), threads, each=1)[0])
    lse = np.where(total > 0, on.log(total) + top, on.constant(math.inf))
    out = np.zeros_like(parts[0][0])
    for part, own in parts:
        out = on.fma(on.exp(own - lse), part, out)
    return out, lse


def signed_weights(on: Arithmetic, problem: Problem, lse: Array) -> Array:
    """The whole softmax, negated where dropout struck."""
    rows, keys = slice(0, problem.q.shape[2]), slice(0, problem.k.shape[2])
    weights, kept = _weights(on, problem, lse, rows, keys), problem.kept(rows, keys)
    return weights if kept is None else np.where(kept, weights, -weights)


def _weights(on: Arithmetic, problem: Problem, lse: Array, rows: slice, keys: slice) -> Array:
    scores = problem.scores(on, rows, keys)
    return _powers(on, problem, scores, lse[:, :, rows, None], on.constant(_LOG2_E))


def gradients(
    on: Arithmetic,
    problem: Problem,
    launch: Launch,
    dy: Array,
    out: Array,
    lse: Array,
    dbias: Array | None = None,
) -> tuple[Array, Array, Array]:
    """Those of q, k and v, from weights that are computed again. It fills `dbias`, if given."""
    q, k, v, keep = problem.q, problem.k, problem.v, problem.keep(on)
    dq, dk, dv = (np.zeros(x.shape, x.dtype) for x in (q, k, v))
    if k.shape[2] > 2 * launch.keys:  # The card adds them atomically, as they finish.
        on.rests_on("guessed", "the order in which blocks add to the queries' gradient")
    threads = 4 if -(-v.shape[3] // 32) % 2 else 8
    mean = _butterfly(reduce(np.add, _dealt(dy * out, threads, each=8))) * keep
    for rows, keys in problem.blocks(range(k.shape[2]), launch.keys, launch.rows):
        at, of = np.s_[:, :, rows], np.s_[:, :, keys]
        weights = used = _weights(on, problem, lse, rows, keys)
        dweights = on.accumulate(dy[at], _transposed(v[of]))
        if (kept := problem.kept(rows, keys)) is not None:
            used, dweights = weights * kept, np.where(kept, dweights, on.constant(0))
        dscores = weights * (dweights - mean[at])
        if dbias is not None:
            dbias[:, :, rows, keys] = dscores / keep
        dscores = on.round(dscores)
        dv[of] = _over_queries(on, on.round(used), dy[at], launch.rows)
        dk[of] = _over_queries(on, dscores, q[at], launch.rows)
        dq[at] += on.accumulate(dscores, k[of])
    factor = (1 / keep) * on.constant(problem.scale)
    return dq * factor, dk * factor, dv * (1 / keep)


def _over_queries(on: Arithmetic, a: Array, b: Array, rows: int) -> Array:
    """``a.T @ b`` as one running sum, which takes the tiles of queries from the last."""
    if a.shape[2] > rows:
        a, b = (_tiles_reversed(x, rows) for x in (a, b))
    return on.accumulate(_transposed(a), b)


def _tiles_reversed(x: Array, rows: int) -> Array:
    x = _padded(x, 2, rows)
    return x.reshape(*x.shape[:2], -1, rows, x.shape[3])[:, :, ::-1].reshape(x.shape)


def _dealt(x: Array, threads: int, each: int) -> list[Array]:
    """Deal the last axis to threads, `each` at a time. Gives what they hold at each step."""
    x = _padded(x, 3, threads * each)
    x = x.reshape(*x.shape[:3], x.shape[3] // (threads * each), threads, each)
    return [x[..., turn, :, i] for turn in range(x.shape[3]) for i in range(each)]


def _butterfly(lanes: Array) -> Array:
    """Threads add the upper half onto the lower, until one is left."""
    while (half := lanes.shape[-1] // 2) > 0:
        lanes = lanes[..., :half] + lanes[..., half:]
    return lanes


def _padded(x: Array, axis: int, multiple: int) -> Array:
    missing = -x.shape[axis] % multiple
    zeros = np.zeros((*x.shape[:axis], missing, *x.shape[axis + 1 :]), x.dtype)
    return np.concatenate([x, zeros], axis) if missing else x


def _transposed(x: Array) -> Array:
    return x.swapaxes(-1, -2)
