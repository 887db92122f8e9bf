"""Parameter updates.

Each takes the parameter, its float32 master weight or None, the gradient, the learning rate and its
own state. It gives the new parameter, master weight and state.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from simamp.arithmetic import updates
from simamp.arithmetic.formats import FLOAT32, Array
from simamp.arithmetic.lanes import evaluate_all
from simamp.device import Arithmetic
from simamp.engine.families import call_kernel
from simamp.engine.op import Arrays, Op, Shaped, Spec

#: From the arithmetic, weight, gradient, rate and state to the new weight and state.
Step = Callable[..., tuple[Array, ...]]


class Update(Op):
    def infer(
        self,
        parameter: Shaped,
        master: Shaped | None,
        gradient: Shaped,
        rate: Shaped,
        *state: Shaped,
    ) -> tuple[Spec | None, ...]:
        if gradient.shape != parameter.shape:
            raise self.invalid(
                f"a gradient of shape {list(gradient.shape)} does not fit {list(parameter.shape)}."
            )
        return tuple(
            x if x is None else Spec(x.shape, x.dtype) for x in (parameter, master, *state)
        )

    def forward(self, on: Arithmetic, *inputs: Any) -> Arrays:
        return self.apply(self.step, on, *inputs)

    def apply(
        self,
        step: Step,
        on: Arithmetic,
        parameter: Array,
        master: Array | None,
        gradient: Array,
        rate: Array,
        *state: Array,
    ) -> Arrays:
        rate = self.rate(rate).astype(parameter.dtype)
        if master is None or not self.uses_master(on):
            updated, *new_state = step(on, parameter, gradient, rate, *state)
            return updated, master, *new_state
        updated, *new_state = step(on, master, gradient, rate, *state)
        return updated, updated, *new_state

    def rate(self, given: Array) -> Array:
        return given.reshape(())

    def uses_master(self, on: Arithmetic) -> bool:
        return on.kernel in on.variants.master_weights

    def step(self, *arguments: Any, **_: Any) -> tuple[Array, ...]:
        """The formula, as a `Step`."""
        raise NotImplementedError


class Sgd(Update):
    name = "sgd_"

    def step(self, on: Arithmetic, p: Array, g: Array, rate: Array) -> tuple[Array]:
        return (p - on.round(rate) * g,)


class Momentum(Update):
    name = "momentum_"
    mu: float
    nesterov: bool
    l2_decay: float
    rescale_grad: float
    #: Without it, every step of the formula is rounded to the parameter's dtype.
    multi_precision: bool

    def step(
        self, on: Arithmetic, p: Array, g: Array, rate: Array, v: Array
    ) -> tuple[Array, Array]:
        R: Callable[[Array], Array] = np.asarray if self.multi_precision else on.round
        mu, rate = R(on.constant(self.mu)), R(rate)
        g = R(g * R(on.constant(self.rescale_grad)))
        if self.l2_decay:
            g = R(g + R(R(on.constant(self.l2_decay)) * p))
        v = R(R(v * mu) + g)
        return p - R(rate * (R(g + R(v * mu)) if self.nesterov else v)), v


class Adam(Update):
    """The state is two moments, two powers of beta and, for AMSGrad, the largest second moment."""

    name = "adam_"
    beta1: float
    beta2: float
    epsilon: float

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
        *largest: Array,
        fuses: bool = False,
    ) -> tuple[Array, ...]:
        beta1, beta2, epsilon = map(on.constant, (self.beta1, self.beta2, self.epsilon))
        rate, keep = self.decayed(on, rate, fuses)
        correction, stride = on.sqrt(1 - power2[0]), -(rate / (1 - power1[0]))
        operands = p, g, m, v, keep, beta1, beta2, correction, epsilon, stride, *largest
        if all(x.dtype == FLOAT32 for x in operands):
            p, m, v, *rest = evaluate_all(updates.adam, 3 + len(largest), *operands, fuses=fuses)
        else:
            p, m, v, *rest = updates.adam(*operands, fuses=False)
        return p, m, v, power1 * beta1, power2 * beta2, *rest

    def decayed(self, on: Arithmetic, rate: Array, fuses: bool) -> tuple[Array, Array]:
        """The rate to use, and the share of the weight that decay leaves."""
        return rate, np.ones_like(rate)


class AdamW(Adam):
    name = "adamw_"
    decay: float
    rate_ratio: float

    def decayed(self, on: Arithmetic, rate: Array, fuses: bool) -> tuple[Array, Array]:
        rate, mad = rate * self.rate_ratio, on.fma if fuses else updates.unfused
        return rate, mad(-rate, on.constant(self.decay), on.constant(1))


class Adadelta(Update):
    name = "adadelta_"
    rho: float
    epsilon: float

    def step(
        self,
        on: Arithmetic,
        p: Array,
        g: Array,
        rate: Array,
        squared_grad: Array,
        squared_update: Array,
    ) -> tuple[Array, ...]:
        rho = on.constant(self.rho)
        squared_grad = rho * squared_grad + (1 - rho) * (g * g)
        update = -on.sqrt((squared_update + self.epsilon) / (squared_grad + self.epsilon)) * g
        return p + rate * update, squared_grad, rho * squared_update + (1 - rho) * (update * update)


class RmsProp(Update):
    name = "rmsprop_"
    rho: float
    epsilon: float
    momentum: float
    centered: bool

    def step(
        self,
        on: Arithmetic,
        p: Array,
        g: Array,
        rate: Array,
        velocity: Array,
        square: Array,
        mean: Array,
    ) -> tuple[Array, ...]:
        rho = on.constant(self.rho)
        square = rho * square + (1 - rho) * g * g
        if self.centered:
            mean = rho * mean + (1 - rho) * g
        variance = square - mean * mean if self.centered else square
        velocity = self.momentum * velocity + rate * g / on.sqrt(variance + self.epsilon)
        return p - velocity, velocity, square, mean


class Skippable(Op):
    """An update that changes nothing if its extra, last input says that gradients overflowed."""

    update: Update

    @property
    def label(self) -> str:
        return self.update.label

    def infer(self, *inputs: Any) -> tuple[Spec | None, ...]:
        return self.update.infer(*inputs[:-1])

    def forward(self, on: Arithmetic, *inputs: Any) -> Arrays:
        *inputs_of_update, overflowed = inputs
        parameter, master, _, _, *state = inputs_of_update
        return (
            (parameter, master, *state)
            if overflowed.any()
            else call_kernel(self.update, "forward", on, *inputs_of_update)
        )
