"""Random ops. Each carries its stream, so running it again gives the same values."""

import numpy as np

from simamp.arithmetic.formats import FLOAT64, INT64, UINT8, Array
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.creation import Source
from simamp.ops.shapes import Elementwise, has_rank


class Uniform(Source):
    name = "uniform_random"
    phi_name = "uniform"
    stream: Stream
    low: float
    high: float

    def forward(self, on: Arithmetic) -> Array:
        low, high = on.constant(self.low), on.constant(self.high)
        return self.stream.uniform(self.shape) * (high - low) + low


class Gaussian(Source):
    name = "gaussian_random"
    phi_name = "gaussian"
    stream: Stream
    mean: float
    std: float

    def forward(self, on: Arithmetic) -> Array:
        return self.stream.normal(self.shape) * on.constant(self.std) + on.constant(self.mean)


class TruncatedGaussian(Gaussian):
    name = "truncated_gaussian_random"
    low: float
    high: float

    def forward(self, on: Arithmetic) -> Array:
        low, high = ((bound - self.mean) / self.std for bound in (self.low, self.high))
        standard = self.stream.truncated_normal(self.shape, low, high)
        return standard * on.constant(self.std) + on.constant(self.mean)


class RandInt(Source):
    name = "randint"
    stream: Stream
    low: int
    high: int

    def forward(self, on: Arithmetic) -> Array:
        return self.stream.integers(self.shape, self.low, self.high)


class RandPerm(Source):
    name = "randperm"
    stream: Stream

    def forward(self, on: Arithmetic) -> Array:
        return self.stream.permutation(*self.shape)


class Bernoulli(Elementwise):
    name = "bernoulli"
    differentiable = 0
    stream: Stream

    def forward(self, on: Arithmetic, chance: Array) -> Array:
        return self.stream.uniform(chance.shape) < chance


class Dropout(Op):
    """Gives the result and, in training, the mask of the elements kept."""

    name = "dropout"
    #: None at inference.
    stream: Stream | None
    p: float
    upscale_in_train: bool

    def infer(self, x: Shaped) -> tuple[Spec, Spec | None]:
        return Spec(x.shape, x.dtype), Spec(x.shape, UINT8) if self.stream else None

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, Array | None]:
        if self.stream is None:
            return x * self._factor(on), None
        kept = self.stream.uniform(x.shape) >= np.float32(self.p)
        return np.where(kept, x * self._factor(on), 0), kept

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        # A product, not a choice: an infinite gradient of a dropped element is NaN.
        return (dy * saved.output(1) if self.stream else dy) * self._factor(on)

    def _factor(self, on: Arithmetic) -> Array:
        keep = 1 - on.constant(self.p)
        if self.stream is None:
            return on.constant(1) if self.upscale_in_train else on.round(keep)
        return 1 / keep if self.upscale_in_train and keep else on.constant(1)


class Multinomial(Op):
    """Draws columns from each row, as likely as their weights."""

    name = "multinomial"
    differentiable = 0
    stream: Stream
    count: int
    replacement: bool

    def infer(self, weights: Shaped) -> Spec:
        has_rank(self, weights, 1, 2)
        if self.count <= 0:
            raise self.invalid(f"the number of samples must be positive, not {self.count}.")
        return Spec((*weights.shape[:-1], self.count), INT64)

    def forward(self, on: Arithmetic, weights: Array) -> Array:
        if not np.all((weights >= 0) & np.isfinite(weights)):
            raise self.invalid("the weights must be finite and not negative.")
        needed = 1 if self.replacement else self.count
        if np.any(np.count_nonzero(weights, -1) < needed):
            raise self.invalid(f"each row needs at least {needed} weights above 0.")
        if not self.replacement:  # A race: each column waits an exponential time at its own rate.
            waits = self.stream.exponential(weights.shape).astype(FLOAT64) / weights
            return np.argsort(waits, -1, kind="stable")[..., : self.count]
        edges = np.cumsum(np.atleast_2d(weights), -1, FLOAT64)
        draws = self.stream.fine_uniform((len(edges), self.count)) * edges[:, -1:]
        columns = [np.searchsorted(*row, "right") for row in zip(edges, draws, strict=True)]
        return np.array(columns, INT64).reshape(*weights.shape[:-1], self.count)
