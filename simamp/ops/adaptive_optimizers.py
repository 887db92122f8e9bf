"""The rarer parameter updates. Each uses a master weight on any device that has its kernel."""

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.ops.optimizers import Update


class Mastered(Update):
    def uses_master(self, on: Arithmetic) -> bool:
        return True


class Adagrad(Mastered):
    name = "adagrad_"
    epsilon: float

    def step(
        self, on: Arithmetic, p: Array, g: Array, rate: Array, squares: Array
    ) -> tuple[Array, ...]:
        squares = squares + g * g
        return p - rate * g / (on.sqrt(squares) + on.constant(self.epsilon)), squares


class Asgd(Mastered):
    """The state is the sum of the last `n` gradients, the one that leaves that sum, and `n`."""

    name = "asgd_"

    def step(
        self, on: Arithmetic, p: Array, g: Array, rate: Array, total: Array, oldest: Array, n: Array
    ) -> tuple[Array, ...]:
        total = total - oldest + g
        return p - on.round(rate) / n.reshape(()) * total, total, g, n


class Rprop(Mastered):
    """Each element has its own rate, in the state. In place of a rate it takes their limits."""

    name = "rprop_"

    def rate(self, given: Array) -> Array:
        return given.reshape(2)

    def step(
        self,
        on: Arithmetic,
        p: Array,
        g: Array,
        limits: Array,
        previous: Array,
        rates: Array,
        factors: Array,
    ) -> tuple[Array, ...]:
        (least, most), (shrink, grow), agreement = limits, factors.reshape(2), g * previous
        rates = np.where(
            agreement > 0, rates * grow, np.where(agreement < 0, rates * shrink, rates)
        )
        rates = np.where(rates > most, most, np.where(rates < least, least, rates))
        g = np.where(agreement < 0, np.zeros_like(g), g)
        return np.where(g > 0, p - rates, np.where(g < 0, p + rates, p)), g, rates, factors


class WithMoments(Mastered):
    beta1: float
    beta2: float
    epsilon: float

    def constants(self, on: Arithmetic) -> tuple[Array, Array, Array]:
        return on.constant(self.beta1), on.constant(self.beta2), on.constant(self.epsilon)

    def moments(self, on: Arithmetic, g: Array, m: Array, v: Array) -> tuple[Array, Array]:
        beta1, beta2, _ = self.constants(on)
        return beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g * g


class Adamax(WithMoments):
    """Paddle's Python advances the power of beta."""

    name = "adamax_"

    def step(
        self, on: Arithmetic, p: Array, g: Array, rate: Array, m: Array, peak: Array, power: Array
    ) -> tuple[Array, ...]:
        beta1, beta2, epsilon = self.constants(on)
        m, faded = beta1 * m + (1 - beta1) * g, beta2 * peak + epsilon
        peak = np.where(np.abs(g) < faded, faded, np.abs(g))
        return p - rate / (1 - power.reshape(())) * (m / peak), m, peak, power


class Lamb(WithMoments):
    name = "lamb_"
    decay: float
    #: Scale the step by the weight's norm even without decay.
    always_adapt: bool

    def step(
        self,
        on: Arithmetic,
        p: Array,
        g: Array,
        rate: Array,
        m: Array,
        v: Array,
        power1: Array,
        power2: Array,
    ) -> tuple[Array, ...]:
        beta1, beta2, epsilon = self.constants(on)
        m, v = self.moments(on, g, m, v)
        spread = on.sqrt(v / (1 - power2.reshape(()))) + epsilon
        direction = m / (1 - power1.reshape(())) / spread + on.constant(self.decay) * p
        if self.decay > 0 or self.always_adapt:
            size, length = (on.sqrt(on.sum((x * x).reshape(-1), (0,))) for x in (p, direction))
            rate = rate * (size / length) if size > 0 and length > 0 else rate
        return p - rate * direction, m, v, power1 * beta1, power2 * beta2


class NAdam(WithMoments):
    name = "nadam_"
    momentum_decay: float

    def step(
        self,
        on: Arithmetic,
        p: Array,
        g: Array,
        rate: Array,
        decay_power: Array,
        power2: Array,
        mu_product: Array,
        m: Array,
        v: Array,
    ) -> tuple[Array, ...]:
        beta1, beta2, epsilon = self.constants(on)
        base, exponent = on.constant(0.96), on.constant(self.momentum_decay)
        decay_power, power2 = decay_power * base, power2 * beta2
        fade = 0.5 * on.power(decay_power, exponent)
        mu, next_mu = beta1 * (1 - fade), beta1 * (1 - fade * on.power(base, exponent))
        mu_product = mu_product * mu
        m, v = self.moments(on, g, m, v)
        ahead = next_mu * m / (1 - mu_product * next_mu) + (1 - mu) * g / (1 - mu_product)
        p = p - rate * ahead / (on.sqrt(v / (1 - power2)) + epsilon)
        return p, decay_power, power2, mu_product, m, v


class RAdam(WithMoments):
    name = "radam_"

    def step(
        self,
        on: Arithmetic,
        p: Array,
        g: Array,
        rate: Array,
        power1: Array,
        power2: Array,
        rho: Array,
        m: Array,
        v: Array,
    ) -> tuple[Array, ...]:
        beta1, beta2, epsilon = self.constants(on)
        power1, power2 = power1 * beta1, power2 * beta2
        rho = (rho * (beta2 - power2) + power2) / (1 - power2)
        m, v = self.moments(on, g, m, v)
        limit = 2 / (1 - beta2) - 1
        length = limit - 2 * rho  # of the simple average that the second moment is like
        rectifier = on.sqrt(
            (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
        )
        plain = rate * (m / (1 - power1))
        adapted = plain * rectifier * (on.sqrt(1 - power2) / (on.sqrt(v) + epsilon))
        return p - np.where(length > 5, adapted, plain), power1, power2, rho, m, v
