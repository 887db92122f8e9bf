"""Losses and distances over all the ways to align two sequences.

The losses work on logarithms, a whole batch at a time. As in Paddle, the forward kernel also gives
the gradient, and the gradient kernel only scales it.
"""

import functools

import numpy as np

from simamp.arithmetic.formats import FLOAT32, INT32, INT64, Array, DType
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.scattering import has_shape
from simamp.ops.shapes import has_rank, scatter_add


def _log_add(on: Arithmetic, a: Array, b: Array) -> Array:
    """log(exp(a) + exp(b))."""
    larger = np.where(a > b, a, b)
    gap = np.where(larger == -np.inf, -np.inf, -np.abs(a - b))
    return larger + on.log1p(on.exp(gap))


def _log_probabilities(on: Arithmetic, logits: Array) -> tuple[Array, Array]:
    """The softmax over the last axis, and its logarithm."""
    shifted = logits - logits.max(-1, keepdims=True)
    e = on.exp(shifted)
    total = on.sum(e, (e.ndim - 1,), keepdims=True)
    return e / total, shifted - on.log(total)


def _has_dtype(op: Op, what: str, x: Shaped, dtype: DType) -> None:
    if x.dtype != dtype:
        raise op.invalid(f"{what} must be {dtype}, not {x.dtype}.")


def _in_range(op: Op, what: str, values: Array, low: int, high: int) -> None:
    if np.any((values < low) | (values > high)):
        raise op.invalid(f"{what} must lie between {low} and {high}.")


def _labels(op: Op, labels: Array, lengths: Array, classes: int, blank: int) -> Array:
    """With a blank for whatever pads them."""
    _in_range(op, "the blank", np.asarray(blank), 0, classes - 1)
    _in_range(op, "the labels' lengths", lengths, 0, labels.shape[1])
    labels = np.where(np.arange(labels.shape[1]) < lengths[:, None], labels, blank)
    _in_range(op, "the labels", labels, 0, classes - 1)
    return labels


class Ctc(Op):
    """Takes logits as [time, batch, class]. A label too long to align has no loss or gradient."""

    name = "warpctc"
    differentiable = 1
    blank: int
    #: Divides the gradient, and not the loss, by the number of steps.
    norm_by_times: bool

    def infer(
        self, logits: Shaped, labels: Shaped, steps: Shaped, lengths: Shaped
    ) -> tuple[Spec, Spec]:
        has_rank(self, logits, 3)
        has_rank(self, labels, 2)
        batch = logits.shape[1]
        _has_dtype(self, "the labels", labels, INT32)
        has_shape(self, "the labels", labels.shape, (batch, labels.shape[1]))
        for each in (steps, lengths):
            _has_dtype(self, "the lengths", each, INT64)
            has_shape(self, "the lengths", each.shape[:1], (batch,))
        return Spec((batch, 1), logits.dtype), Spec(logits.shape, logits.dtype)

    def forward(
        self, on: Arithmetic, logits: Array, labels: Array, steps: Array, lengths: Array
    ) -> tuple[Array, Array]:
        (time, batch, classes), steps, lengths = logits.shape, steps.ravel(), lengths.ravel()
        if not logits.size:
            raise self.invalid(f"the logits, of shape {list(logits.shape)}, are empty.")
        _in_range(self, "the inputs' lengths", steps, 0, time)
        labels = _labels(self, labels, lengths, classes, self.blank)[:, : lengths.max(initial=0)]
        # A path goes along the label with a blank around each of its symbols.
        track = np.full((batch, 2 * labels.shape[1] + 1), self.blank)
        track[:, 1::2] = labels
        probabilities, logs = _log_probabilities(on, logits)
        times, rows = np.arange(time)[:, None, None], np.arange(batch)[:, None]
        stops, running = np.arange(track.shape[1]), times < steps[:, None]
        inside = running & (stops <= 2 * lengths[:, None])
        emitted = np.where(inside, logs[times, rows, track], -np.inf)

        ahead = self._arrivals(on, emitted, track)
        # The way back is the way forward, with each sequence and its track turned round.
        turned = (
            (steps[:, None] - 1 - times) % time,
            rows,
            (2 * lengths[:, None] - stops) % len(stops),
        )
        behind = self._arrivals(on, emitted[turned], track[turned[1:]])[turned]
        through = ahead + emitted + behind
        total = functools.reduce(functools.partial(_log_add, on), through[0, :, :2].T)

        aligned = total != -np.inf
        share = np.where(inside, on.exp(through - total[:, None]), 0)
        positions = (times * batch + rows) * classes + track
        expected = scatter_add(logits.size, positions, share).reshape(logits.shape)
        gradient = np.where(running & aligned[:, None], probabilities - expected, 0)
        return np.where(aligned, 0 - total, 0)[:, None], gradient

    def _arrivals(self, on: Arithmetic, emitted: Array, track: Array) -> Array:
        """How likely a path is to be at each stop at each time, before it emits there."""
        may_skip = (track[:, 2:] != self.blank) & (track[:, 2:] != track[:, :-2])
        arrivals = np.full_like(emitted, -np.inf)
        arrivals[:1, :, :2] = 0
        for t in range(1, len(emitted)):
            before, now = arrivals[t - 1] + emitted[t - 1], arrivals[t]
            now[:, :1], now[:, 1:] = before[:, :1], _log_add(on, before[:, 1:], before[:, :-1])
            now[:, 2:] = _log_add(on, now[:, 2:], np.where(may_skip, before[:, :-2], -np.inf))
        return arrivals

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        dx = saved.output(1) * dy
        if not self.norm_by_times:
            return dx
        return dx * (1 / np.maximum(saved.inputs[2].reshape(-1, 1), 1).astype(dx.dtype))


class Transducer(Op):
    """The RNN-T loss. Takes scores as [batch, time, symbols so far, class]."""

    name = "warprnnt"
    differentiable = 1
    blank: int
    #: FastEmit's extra weight on the gradient of emitting a symbol.
    hurry: float

    def infer(self, x: Shaped, labels: Shaped, steps: Shaped, lengths: Shaped) -> tuple[Spec, Spec]:
        has_rank(self, x, 4)
        batch, _, width, _ = x.shape
        has_shape(self, "the labels", labels.shape, (batch, width - 1))
        for each in (labels, steps, lengths):
            _has_dtype(self, "the labels and lengths", each, INT32)
        for each in (steps, lengths):
            has_shape(self, "the lengths", each.shape, (batch,))
        return Spec((batch,), x.dtype), Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array, *targets: Array) -> tuple[Array, Array]:
        if not on.device.paddle.backend.transducer_takes_logits:
            return self._of_logs(on, x, *targets)
        probabilities, logs = _log_probabilities(on, x)
        loss, gradient = self._of_logs(on, logs, *targets)
        return loss, gradient - probabilities * on.sum(gradient, (3,), keepdims=True)

    def _of_logs(
        self, on: Arithmetic, x: Array, labels: Array, steps: Array, lengths: Array
    ) -> tuple[Array, Array]:
        batch, time, width, classes = x.shape
        _in_range(self, "the inputs' lengths", steps, 1, time)
        labels = _labels(self, labels, lengths, classes, self.blank)
        symbols = np.pad(labels, ((0, 0), (0, 1)), constant_values=self.blank)[:, None]
        rows, times, counts = np.ix_(range(batch), range(time), range(width))
        running, left = times < steps[rows], lengths[rows] - counts
        wait = np.where(running & (left >= 0), x[..., self.blank], -np.inf)
        emit = np.where(running & (left > 0), x[rows, times, counts, symbols], -np.inf)

        # Each has a border to spare. A cell depends only on the diagonal next to its own.
        ahead, behind = np.full((2, batch, time + 1, width + 1), -np.inf, x.dtype)
        ahead[:, 0, 0] = behind[np.arange(batch), steps, lengths] = 0
        diagonals = [np.nonzero(times[0] + counts[0] == n) for n in range(time + width - 1)]
        for t, u in diagonals:
            ahead[:, t + 1, u] = ahead[:, t, u] + wait[:, t, u]
            ahead[:, t, u + 1] = _log_add(on, ahead[:, t, u + 1], ahead[:, t, u] + emit[:, t, u])
        for t, u in reversed(diagonals):
            ways = behind[:, t + 1, u] + wait[:, t, u], behind[:, t, u + 1] + emit[:, t, u]
            behind[:, t, u] = np.where(behind[:, t, u] == 0, 0, _log_add(on, *ways))

        total = behind[:, 0, 0]
        here, gradient = ahead[:, :-1, :-1] - total[rows], np.zeros_like(x)
        emitting = on.exp(here + emit + behind[:, :-1, 1:]) * on.constant(1 + self.hurry)
        gradient[rows, times, counts, symbols] -= emitting
        gradient[..., self.blank] -= on.exp(here + wait + behind[:, 1:, :-1])
        return -total, gradient

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return saved.output(1) * dy.reshape(-1, 1, 1, 1)


class EditDistance(Op):
    """Gives the number of pairs, and Levenshtein's distance for each."""

    name = "edit_distance"
    differentiable = 0
    #: Divide by the reference's length.
    normalized: bool

    def infer(
        self, guesses: Shaped, references: Shaped, guess_lengths: Shaped, lengths: Shaped
    ) -> tuple[Spec, Spec]:
        has_rank(self, guesses, 2)
        has_rank(self, references, 2)
        for each in (guesses, references, guess_lengths, lengths):
            _has_dtype(self, "each input", each, INT64)
            has_shape(self, "each input's batch", each.shape[:1], guesses.shape[:1])
        return Spec((1,), INT64), Spec((guesses.shape[0], 1), FLOAT32)

    def kernel_dtype(self, *inputs: Shaped) -> DType:
        return FLOAT32

    def forward(
        self,
        on: Arithmetic,
        guesses: Array,
        references: Array,
        guess_lengths: Array,
        lengths: Array,
    ) -> tuple[Array, Array]:
        guess_lengths, lengths = guess_lengths.reshape(-1, 1), lengths.reshape(-1, 1)
        _in_range(self, "the inputs' lengths", guess_lengths, 0, guesses.shape[1])
        _in_range(self, "the labels' lengths", lengths, int(self.normalized), references.shape[1])
        prefixes = np.arange(references.shape[1] + 1)
        costs = np.tile(prefixes, (len(guesses), 1))
        for count, symbol in enumerate(guesses.T):
            new = costs + 1
            new[:, 1:] = np.minimum(new[:, 1:], costs[:, :-1] + (references != symbol[:, None]))
            with_insertions = np.minimum.accumulate(new - prefixes, 1) + prefixes
            costs = np.where(count < guess_lengths, with_insertions, costs)
        distance = np.take_along_axis(costs, lengths, 1).astype(FLOAT32)
        divisor = lengths.astype(FLOAT32) if self.normalized else 1
        return np.array([len(guesses)]), distance / divisor
