"""Random ops. Each carries its stream, so running it again gives the same values."""

import numpy as np

from simamp.arithmetic.formats import UINT8, Array
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.creation import Source
from simamp.ops.shapes import Elementwise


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
