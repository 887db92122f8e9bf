"""Random ops. Each carries its stream, so running it again gives the same values."""

import math

import numpy as np
from msgspec.structs import replace

from simamp.arithmetic import sampling
from simamp.arithmetic.cuda import draws
from simamp.arithmetic.formats import FLOAT16, FLOAT64, INT64, UINT8, Array, DType
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.engine.op import Arrays, Op, Saved, Shaped, Spec
from simamp.ops.creation import Source
from simamp.ops.scattering import has_shape
from simamp.ops.shapes import Elementwise, elementwise_tangent, has_rank, same_dtype


def _as_on_a_card(on: Arithmetic, stream: Stream, *, is_followed: bool = True) -> bool:
    """Whether to draw as Paddle's GPU kernel does. Also notes what the values rest on."""
    follows = is_followed and isinstance(stream, draws.CardStream)
    # A card fuses float64 steps, which are not fused here.
    is_known = follows and on.dtype != FLOAT64
    on.rests_on(on.device.paddle.random.evidence if is_known else "assumed", "its random stream")
    return follows


class Drawn(Source):
    stream: Stream

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def advance(self) -> int:
        return draws.advance(self.size)


class Uniform(Drawn):
    """A program that learns the shape only as it runs gives a tensor of that shape."""

    name = "uniform_random"
    phi_name = "uniform"
    low: float
    high: float

    def infer(self, like: Shaped | None = None) -> Spec:
        return super().infer() if like is None else Spec(like.shape, self.dtype)

    def kernel_dtype(self, like: Shaped | None = None) -> DType:
        return self.dtype

    def advance(self, like: Shaped | None = None) -> int:
        return draws.advance(math.prod(self.infer(like).shape))

    def forward(self, on: Arithmetic, like: Array | None = None) -> Array:
        if like is not None:
            return replace(self, shape=like.shape).forward(on)
        if _as_on_a_card(on, self.stream):
            values = draws.uniform(self.stream, self.size, self.dtype, self.low, self.high)
            return values.reshape(self.shape)
        low, high = on.constant(self.low), on.constant(self.high)
        return self.stream.uniform(self.shape) * (high - low) + low


class Gaussian(Drawn):
    name = "gaussian_random"
    phi_name = "gaussian"
    mean: float
    std: float

    def forward(self, on: Arithmetic) -> Array:
        if _as_on_a_card(on, self.stream):
            values = draws.gaussian(self.stream, self.size, self.dtype, self.mean, self.std)
            return values.reshape(self.shape)
        return self.stream.normal(self.shape) * on.constant(self.std) + on.constant(self.mean)


class TruncatedGaussian(Gaussian):
    name = "truncated_gaussian_random"
    low: float
    high: float

    def advance(self) -> int:
        return 1

    def forward(self, on: Arithmetic) -> Array:
        if _as_on_a_card(on, self.stream):
            if not self.low <= self.high:
                raise self.invalid(f"it needs a <= b, but got {self.low} and {self.high}.")
            settings = self.dtype, self.mean, self.std, self.low, self.high
            return draws.truncated_gaussian(self.stream, self.size, *settings).reshape(self.shape)
        low, high = ((bound - self.mean) / self.std for bound in (self.low, self.high))
        standard = self.stream.truncated_normal(self.shape, low, high)
        return standard * on.constant(self.std) + on.constant(self.mean)


class RandInt(Drawn):
    name = "randint"
    low: int
    high: int

    def forward(self, on: Arithmetic) -> Array:
        low, high = int(self.low), int(self.high)
        if _as_on_a_card(on, self.stream, is_followed=-(2**31) <= low < high < 2**31):
            return draws.integers(self.stream, self.size, low, high).reshape(self.shape)
        return self.stream.integers(self.shape, low, high)


class RandPerm(Drawn):
    name = "randperm"

    def advance(self) -> int:
        return super().advance() + max(self.size, 0)

    def forward(self, on: Arithmetic) -> Array:
        if _as_on_a_card(on, self.stream):
            return draws.permutation(self.stream, self.size)
        return self.stream.permutation(*self.shape)


class Bernoulli(Elementwise):
    name = "bernoulli"
    differentiable = 0
    stream: Stream

    def advance(self, chance: Shaped) -> int:
        return 12

    def forward(self, on: Arithmetic, chance: Array) -> Array:
        if _as_on_a_card(on, self.stream):
            return draws.bernoulli_units(self.stream, chance.size).reshape(chance.shape) <= chance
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

    def advance(self, x: Array) -> int:
        return 0 if self.p == 1 else draws.advance(x.size)

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, Array | None]:
        if self.stream is None:
            return x * self._factor(on), None
        if _as_on_a_card(on, self.stream):
            kept = draws.kept(self.stream, math.prod(x.shape), self.p).reshape(x.shape)
        else:
            kept = self.stream.uniform(x.shape) >= np.float32(self.p)
        return np.where(kept, x * self._factor(on), 0), kept

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        # A product, not a choice: an infinite gradient of a dropped element is NaN.
        return (dy * saved.output(1) if self.stream else dy) * self._factor(on)

    def tangent(self, on: Arithmetic, tangents: Arrays, saved: Saved) -> Array | None:
        return elementwise_tangent(self, on, tangents, saved)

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

    def advance(self, weights: Array) -> int:
        return 4 if self.replacement else draws.advance(weights.size)

    def forward(self, on: Arithmetic, weights: Array) -> Array:
        if not np.all((weights >= 0) & np.isfinite(weights)):
            raise self.invalid("the weights must be finite and not negative.")
        needed = 1 if self.replacement else self.count
        if np.any(np.count_nonzero(weights, -1) < needed):
            raise self.invalid(f"each row needs at least {needed} weights above 0.")
        if not self.replacement:
            return np.argsort(self._race(on, weights), -1, kind="stable")[..., : self.count]
        edges = np.cumsum(np.atleast_2d(weights), -1, FLOAT64)
        if _as_on_a_card(on, self.stream):
            on.rests_on("assumed", "the order of its sums")
            units = draws.multinomial_units(self.stream, len(edges), self.count)
            points = np.nextafter(units * edges[:, -1:], 0)  # One on an edge falls before it.
        else:
            points = self.stream.fine_uniform((len(edges), self.count)) * edges[:, -1:]
        columns = [np.searchsorted(*row, "right") for row in zip(edges, points, strict=True)]
        return np.array(columns, INT64).reshape(*weights.shape[:-1], self.count)

    def _race(self, on: Arithmetic, weights: Array) -> Array:
        """Each column waits an exponential time at its own rate. The least result is the first."""
        if not _as_on_a_card(on, self.stream):
            return self.stream.exponential(weights.shape).astype(FLOAT64) / weights
        waits = draws.exponential(self.stream, weights.size, on.dtype, 1).reshape(weights.shape)
        return np.where(weights > 0, -on.round(weights / on.round(waits)), np.inf)


class Redraw(Elementwise):
    """Paddle gives these a gradient, which is 0."""

    stream: Stream

    def advance(self, x: Array) -> int:
        return draws.advance(x.size)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.zeros_like(dy)


class Exponential(Redraw):
    name = "exponential_"
    rate: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        if _as_on_a_card(on, self.stream):
            size = math.prod(x.shape)
            return draws.exponential(self.stream, size, on.dtype, self.rate).reshape(x.shape)
        return self.stream.exponential(x.shape).astype(x.dtype) / on.constant(self.rate)


class RandomIntegers(Redraw):
    name = "random"
    c_ops_name = "random_"
    low: int
    high: int

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return self.stream.integers(x.shape, self.low, self.high).astype(x.dtype)


class Poisson(Redraw):
    name = "poisson"

    def advance(self, x: Array) -> int:
        return 20

    def forward(self, on: Arithmetic, rate: Array) -> Array:
        return sampling.poisson(self.stream.branches(), rate).astype(rate.dtype)


class Binomial(Op):
    name = "binomial"
    differentiable = 0
    stream: Stream

    def infer(self, trials: Shaped, chance: Shaped) -> Spec:
        same_dtype(self, trials, chance)
        has_shape(self, "the probabilities", chance.shape, trials.shape)
        return Spec(trials.shape, INT64)

    def advance(self, trials: Shaped, chance: Shaped) -> int:
        return 20

    def forward(self, on: Arithmetic, trials: Array, chance: Array) -> Array:
        return on.cast(sampling.binomial(self.stream.branches(), trials, chance), INT64)


class StandardGamma(Elementwise):
    """Never below the smallest normal number, so that its logarithm is finite."""

    name = "standard_gamma"
    differentiable = 0
    stream: Stream

    def advance(self, alpha: Shaped) -> int:
        return 10

    def forward(self, on: Arithmetic, alpha: Array) -> Array:
        drawn = sampling.gamma(self.stream.branches(), alpha).astype(alpha.dtype)
        smallest = np.finfo(FLOAT16 if on.dtype == FLOAT16 else alpha.dtype).tiny
        return np.maximum(drawn, np.asarray(smallest, alpha.dtype))


class Dirichlet(StandardGamma):
    name = "dirichlet"

    def infer(self, alpha: Shaped, *others: Shaped) -> Spec:
        if not alpha.shape:
            raise self.invalid("the concentration must have at least one dimension.")
        return Spec(alpha.shape, alpha.dtype)

    def forward(self, on: Arithmetic, alpha: Array) -> Array:
        parts = on.round(super().forward(on, alpha))
        return parts / on.round(on.sum(parts, (alpha.ndim - 1,), keepdims=True))
