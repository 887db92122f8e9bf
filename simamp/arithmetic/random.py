"""Random numbers from raw Philox words, the only part of numpy's generators that never changes."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.elementary import cos, exp, log
from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT64, Array, quietly


class Stream(NamedTuple):
    """One independent sequence of 64-bit words. Every method reads it from the start."""

    seed: int
    #: Negative for an op with a seed of its own, which draws the same values each time.
    draw: int

    @property
    def has_own_seed(self) -> bool:
        return self.draw < 0

    def uniform(self, shape: Sequence[int]) -> Array:
        """float32 multiples of 2^-24 in [0, 1)."""
        return _uniform(self._words(math.prod(shape))).reshape(shape)

    def fine_uniform(self, shape: Sequence[int]) -> Array:
        """float64 multiples of 2^-52 in [0, 1)."""
        return ((self._words(math.prod(shape)) >> 12).astype(FLOAT64) * 2.0**-52).reshape(shape)

    def exponential(self, shape: Sequence[int]) -> Array:
        """Exponential float32 values with mean 1."""
        return _exponential(self._words(math.prod(shape))).reshape(shape)

    def normal(self, shape: Sequence[int]) -> Array:
        """Standard normal float32 values."""
        return _normal(self._words(math.prod(shape))).reshape(shape)

    @quietly
    def truncated_normal(self, shape: Sequence[int], low: float, high: float) -> Array:
        """Standard normal float32 values from `low` to `high`, both rounded to float32."""
        low, high = float(np.float32(low)), float(np.float32(high))
        if not low <= high:
            raise ValueError(f"a truncated normal needs low <= high, but got {low} and {high}")
        if low == high:
            return np.full(shape, low, FLOAT32)
        if high <= 0:
            return np.asarray(-self.truncated_normal(shape, -high, -low))
        return self._first_accepted(shape, partial(_truncated_normal, low, high), words_per_try=2)

    def integers(self, shape: Sequence[int], low: int, high: int) -> Array:
        """int64 values from `low` up to, but not including, `high`, all equally likely."""
        low, high = int(low), int(high)
        if not -(2**63) <= low < high <= 2**63:
            raise ValueError(f"random integers need low < high in int64, but got {low} and {high}")
        return self._first_accepted(shape, partial(_integers, low, high), words_per_try=1)

    def permutation(self, n: int) -> Array:
        """The int64 values 0 to n - 1 in random order."""
        return np.argsort(self._words(n), kind="stable").astype(INT64, copy=False)

    def branches(self) -> Iterator["Stream"]:
        """Endless independent streams, for a sampler that draws in rounds."""
        seed = int(self._words(1)[0])
        return (Stream(seed, draw) for draw in itertools.count())

    def _generator(self) -> "np.random.Philox":
        digest = hashlib.sha256(f"{self.seed:x},{self.draw:x}".encode()).digest()
        return np.random.Philox(key=int.from_bytes(digest[:16], "little"))

    def _words(self, count: int) -> Array:
        return self._generator().random_raw(count)

    def _first_accepted(
        self, shape: Sequence[int], accepted: Callable[..., Array], words_per_try: int
    ) -> Array:
        """Sample by rejection. The result does not depend on how many tries a round makes."""
        generator, missing = self._generator(), math.prod(shape)
        rounds: list[Array] = []
        while missing or not rounds:
            tries = generator.random_raw((missing + 16, words_per_try))
            rounds.append(accepted(*tries.T)[:missing])
            missing -= rounds[-1].size
        return np.concatenate(rounds).reshape(shape)


def _uniform(words: Array) -> Array:
    """From the top 24 bits."""
    return (words >> 40).astype(np.int32).astype(FLOAT32) * np.float32(2**-24)


def _exponential(words: Array) -> Array:
    """From the low 40 bits, so that it is independent of `_uniform`."""
    above_zero = (words & (2**40 - 1)).view(INT64) + 1
    return 0 - log(above_zero.astype(FLOAT32) * np.float32(2**-40))


def _normal(words: Array) -> Array:
    """The Box-Muller transform."""
    return np.sqrt(2 * _exponential(words)) * cos(_uniform(words) * np.float32(2 * math.pi))


def _truncated_normal(low: float, high: float, words: Array, judges: Array) -> Array:
    """Propose values in a way that suits the interval, so that over a third are always accepted."""
    width = high - low
    peak = max(low, 0.0)
    rate = (peak + math.sqrt(peak * peak + 4)) / 2
    if width * rate <= 2:  # narrow: the density is nearly flat
        x = low + width * _uniform(words).astype(FLOAT64)
        log_odds = (peak - x) * (peak + x) / 2
    elif low >= 0:  # a tail: the density is nearly exponential
        beyond = _exponential(words).astype(FLOAT64) / rate
        x = low + beyond
        log_odds = -np.square(beyond - 1 / rate) / 2
    else:  # holds much of the bell
        x = _normal(words)
        return x[(low <= x) & (x <= high)]
    return x[(x <= high) & (_uniform(judges) < exp(log_odds.astype(FLOAT32)))].astype(FLOAT32)


def _integers(low: int, high: int, words: Array) -> Array:
    largest = high - low - 1
    offsets = words & ((1 << largest.bit_length()) - 1)
    return offsets[offsets <= largest].view(INT64) + low
