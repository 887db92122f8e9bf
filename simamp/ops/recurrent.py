"""Whole recurrent networks as one op, as cuDNN runs them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.engine.op import Arrays, Op, Saved, Shaped, Spec
from simamp.ops.activations import sigmoid
from simamp.ops.scattering import has_shape
from simamp.ops.shapes import has_rank, is_index, same_dtype

#: The hidden state, and then an LSTM's cell state.
State = tuple[Array, ...]
#: What a step keeps for its gradient.
Memo = tuple[Array, ...]


class Cell(Protocol):
    """One step, from the input `a` and the hidden state `b`, each weighted and biased."""

    gates: int
    states: int

    def step(self, on: Arithmetic, a: Array, b: Array, state: State) -> tuple[State, Memo]: ...

    def back(self, gradient: State, memo: Memo) -> tuple[Array, Array, State]:
        """The gradients of `a`, of `b`, and of the old state apart from its share in `b`."""


class _Tanh:
    gates, states = 1, 1

    def step(self, on: Arithmetic, a: Array, b: Array, state: State) -> tuple[State, Memo]:
        h = on.tanh(a + b)
        return (h,), (1 - h * h,)

    def back(self, gradient: State, memo: Memo) -> tuple[Array, Array, State]:
        d = gradient[0] * memo[0]
        return d, d, (np.zeros_like(d),)


class _Relu(_Tanh):
    def step(self, on: Arithmetic, a: Array, b: Array, state: State) -> tuple[State, Memo]:
        total = a + b
        return (np.where(total <= 0, 0, total),), (total > 0,)


class _Gru:
    gates, states = 3, 1

    def step(self, on: Arithmetic, a: Array, b: Array, state: State) -> tuple[State, Memo]:
        (a_reset, a_keep, a_new), (b_reset, b_keep, b_new) = np.hsplit(a, 3), np.hsplit(b, 3)
        reset, keep = sigmoid(on, a_reset + b_reset), sigmoid(on, a_keep + b_keep)
        new = on.tanh(a_new + reset * b_new)
        return ((1 - keep) * new + keep * state[0],), (reset, keep, new, b_new, state[0])

    def back(self, gradient: State, memo: Memo) -> tuple[Array, Array, State]:
        (dh,), (reset, keep, new, b_new, h) = gradient, memo
        d_new = dh * (1 - keep) * (1 - new * new)
        gates = d_new * b_new * reset * (1 - reset), dh * (h - new) * keep * (1 - keep)
        return np.hstack((*gates, d_new)), np.hstack((*gates, d_new * reset)), (dh * keep,)


class _Lstm:
    gates, states = 4, 2

    def step(self, on: Arithmetic, a: Array, b: Array, state: State) -> tuple[State, Memo]:
        admit, keep, new, show = np.hsplit(a + b, 4)
        admit, keep, show = sigmoid(on, np.stack((admit, keep, show)))
        new = on.tanh(new)
        c = keep * state[1] + admit * new
        squashed = on.tanh(c)
        return (show * squashed, c), (admit, keep, new, show, state[1], squashed)

    def back(self, gradient: State, memo: Memo) -> tuple[Array, Array, State]:
        (dh, dc), (admit, keep, new, show, c, squashed) = gradient, memo
        dc = dc + dh * show * (1 - squashed * squashed)
        d = np.hstack(
            (
                dc * new * admit * (1 - admit),
                dc * c * keep * (1 - keep),
                dc * admit * (1 - new * new),
                dh * squashed * show * (1 - show),
            )
        )
        return d, d, (np.zeros_like(dh), dc * keep)


CELLS: dict[str, Cell] = {
    "RNN_TANH": _Tanh(),
    "RNN_RELU": _Relu(),
    "GRU": _Gru(),
    "LSTM": _Lstm(),
}


def _product(on: Arithmetic, a: Array, b: Array, bias: Array | None = None) -> Array:
    """In the convolutions' compute type, since one library runs both."""
    return on.product("conv", a, b, bias=bias)


def _rows(x: Array) -> Array:
    return x.reshape(x.shape[0] * x.shape[1], x.shape[2])


def _chosen(alive: Array, new: State, old: State) -> State:
    return tuple(np.where(alive, a, b) for a, b in zip(new, old, strict=True))


class Weights(NamedTuple):
    of_input: Array
    of_state: Array
    input_bias: Array
    state_bias: Array


class Sweep:
    """One layer in one direction. Past a sequence's end its state waits and its output is 0."""

    def __init__(
        self, on: Arithmetic, cell: Cell, weights: Weights, alive: Array, *, reverse: bool
    ) -> None:
        self._on, self._cell, self._weights, self._alive = on, cell, weights, alive
        self._times = range(len(alive))[:: -1 if reverse else 1]

    def forward(self, x: Array, state: State) -> tuple[Array, State]:
        on, weights = self._on, self._weights
        weighted = _product(on, _rows(x), weights.of_input.T, weights.input_bias)
        weighted = weighted.reshape(*x.shape[:2], len(weights.of_input))
        y = np.empty((len(x), *state[0].shape), x.dtype)
        self._x, self._hidden, self._memos = x, np.empty_like(y), {}
        for t in self._times:
            self._hidden[t] = state[0]
            recurrent = _product(on, state[0], weights.of_state.T, weights.state_bias)
            new, self._memos[t] = self._cell.step(on, weighted[t], recurrent, state)
            state, y[t] = _chosen(self._alive[t], new, state), np.where(self._alive[t], new[0], 0)
        return y, state

    def backward(self, dy: Array, gradient: State) -> tuple[Array, State, Weights]:
        on, weights = self._on, self._weights
        da, db = np.empty((2, *dy.shape[:2], len(weights.of_input)), dy.dtype)
        for t in reversed(self._times):
            a, b, old = self._cell.back((gradient[0] + dy[t], *gradient[1:]), self._memos[t])
            da[t], db[t] = np.where(self._alive[t], a, 0), np.where(self._alive[t], b, 0)
            old = (old[0] + _product(on, db[t], weights.of_state), *old[1:])
            gradient = _chosen(self._alive[t], old, gradient)
        da, db = _rows(da), _rows(db)
        of_weights = Weights(
            _product(on, da.T, _rows(self._x)),
            _product(on, db.T, _rows(self._hidden)),
            on.sum(da, (0,)),
            on.sum(db, (0,)),
        )
        return _product(on, da, weights.of_input).reshape(self._x.shape), gradient, of_weights


class Rnn(Op):
    """Takes x as [time, batch, features], the lengths or None, the first state, each sweep's two
    matrices, and each sweep's two biases. Gives the last layer's outputs, and the last state.
    """

    name = "rnn"
    fans_out = True
    mode: str
    hidden_size: int
    layers: int
    directions: int
    #: For the dropout between layers. None if there is none.
    stream: Stream | None
    dropout: float

    def multiplications(self, result: Shaped, x: Shaped, *others: Shaped | None) -> int:
        matrices = [each.shape for each in others if each is not None and len(each.shape) == 2]
        return x.shape[0] * x.shape[1] * sum(rows * columns for rows, columns in matrices)

    def infer(self, x: Shaped, lengths: Shaped | None, *others: Shaped) -> tuple[Spec, ...]:
        if self.mode not in CELLS:
            raise self.invalid(f"the mode is {self.mode!r}, not one of {', '.join(CELLS)}.")
        cell, sweeps = CELLS[self.mode], self.layers * self.directions
        if len(others) != cell.states + 4 * sweeps:
            raise self.invalid(f"it needs {cell.states} states and {4 * sweeps} weights.")
        has_rank(self, x, 3)
        same_dtype(self, x, *others)
        steps, batch, _ = x.shape
        if lengths is not None:
            is_index(self, lengths)
            has_shape(self, "sequence_length", lengths.shape, (batch,))
        has_shape(self, "the input", x.shape, (steps, batch, others[cell.states].shape[1]))
        states = others[: cell.states]
        for state in states:
            has_shape(self, "a state", state.shape, (sweeps, batch, self.hidden_size))
        y = Spec((steps, batch, self.directions * self.hidden_size), x.dtype)
        return y, *(Spec(state.shape, x.dtype) for state in states)

    def forward(
        self, on: Arithmetic, x: Array, lengths: Array | None, *others: Array
    ) -> tuple[Array, ...]:
        return self._run(on, x, lengths, others)[0]

    def backward(self, on: Arithmetic, dy: Arrays, saved: Saved) -> tuple[Array | None, ...]:
        """It runs forward again, in place of keeping every gate as an output."""
        others = [saved.input(index) for index in range(2, len(saved.inputs))]
        _, sweeps, factors = self._run(on, saved.x, saved.inputs[1], others)
        dx, *last = (np.zeros_like(saved.output(i)) if d is None else d for i, d in enumerate(dy))
        results: list[tuple[Array, State, Weights]] = []
        for layer in reversed(range(self.layers)):
            indexed = enumerate(np.split(dx, self.directions, 2), layer * self.directions)
            new = [sweeps[i].backward(part, tuple(d[i] for d in last)) for i, part in indexed]
            dx = new[0][0] + new[1][0] if self.directions == 2 else new[0][0]
            if layer and factors is not None:
                dx = dx * factors[layer - 1]
            results = new + results
        _, first, weights = zip(*results, strict=True)
        matrices, biases = ([d for w in weights for d in w[at : at + 2]] for at in (0, 2))
        return dx, None, *map(np.stack, zip(*first, strict=True)), *matrices, *biases

    def _run(
        self, on: Arithmetic, x: Array, lengths: Array | None, others: Sequence[Array]
    ) -> tuple[tuple[Array, ...], list[Sweep], Array | None]:
        cell, count = CELLS[self.mode], self.layers * self.directions
        first, matrices = others[: cell.states], others[cell.states :]
        biases = matrices[2 * count :]
        alive = np.arange(len(x))[:, None, None] < (len(x) if lengths is None else lengths[:, None])
        factors = self._dropout_factors(on, x)
        sweeps, last = [], []
        for layer in range(self.layers):
            if layer and factors is not None:
                x = x * factors[layer - 1]
            outputs = []
            for direction in range(self.directions):
                i = layer * self.directions + direction
                weights = Weights(*matrices[2 * i : 2 * i + 2], *biases[2 * i : 2 * i + 2])
                sweeps.append(Sweep(on, cell, weights, alive, reverse=direction == 1))
                y, state = sweeps[i].forward(x, tuple(part[i] for part in first))
                outputs.append(y)
                last.append(state)
            x = np.concatenate(outputs, 2)
        return (x, *map(np.stack, zip(*last, strict=True))), sweeps, factors

    def _dropout_factors(self, on: Arithmetic, x: Array) -> Array | None:
        """For the input of each layer after the first."""
        if self.stream is None:
            return None
        shape = (self.layers - 1, *x.shape[:2], self.directions * self.hidden_size)
        kept = self.stream.uniform(shape) >= np.float32(self.dropout)
        return kept * on.constant(1 / (1 - self.dropout) if self.dropout < 1 else 0)
