"""Learning-rate schedules. Powers and cosines avoid the machine's math library."""

import bisect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from simamp.arithmetic.scalars import cos, power
from simamp.framework.arguments import Scalar, number
from simamp.framework.checks import expect, expect_counts, expect_type
from simamp.framework.runtime import warn
from simamp.framework.tensor import Tensor

__all__ = [
    "CosineAnnealingDecay",
    "CyclicLR",
    "ExponentialDecay",
    "LRScheduler",
    "LambdaDecay",
    "LinearWarmup",
    "MultiStepDecay",
    "NoamDecay",
    "OneCycleLR",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceOnPlateau",
    "StepDecay",
]


class LRScheduler:
    _var_name = None

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        if not isinstance(learning_rate, float | int):
            raise TypeError(
                "The type of param learning_rate must be int or float, "
                f"but received {type(learning_rate)}"
            )
        if learning_rate < 0:
            raise ValueError(f"Invalid learning rate: {learning_rate}")
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch, self.verbose = last_epoch, verbose
        self.step()

    def __call__(self) -> float:
        return self.last_lr

    def get_lr(self) -> float:
        raise NotImplementedError

    def step(self, epoch: int | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        # A schedule that builds on its last rate offers a closed form, for jumps.
        closed_form = None if epoch is None else getattr(self, "_get_closed_form_lr", None)
        self._set((closed_form or self.get_lr)())

    def _set(self, rate: float) -> None:
        self.last_lr = rate
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} set learning rate to {rate}.")

    def state_keys(self) -> None:
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, object]:
        self.state_keys()
        state = {key: getattr(self, key) for key in self.keys if hasattr(self, key)}
        return {key: float(x) if isinstance(x, Tensor) else x for key, x in state.items()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.state_keys()
        for key in self.keys:
            if key not in state_dict:
                raise RuntimeError(f"Can't find [ {key} ] in state_dict")
            setattr(self, key, state_dict[key])
        if state_dict.keys() - self.state_dict().keys():
            warn("There are some unused values in state_dict.")

    set_dict = set_state_dict


class NoamDecay(LRScheduler):
    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        expect(d_model > 0, "d_model should be greater than 0.", ValueError)
        self.d_model, self.warmup_steps = d_model, warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        falling = power(self.last_epoch or 1, -0.5)
        rising = power(self.warmup_steps, -1.5) * self.last_epoch
        return self.base_lr * power(self.d_model, -0.5) * min(falling, rising)


class PiecewiseDecay(LRScheduler):
    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not boundaries or len(values) <= len(boundaries):
            raise ValueError(
                "The boundaries cannot be empty, and need one more value than they have items."
            )
        self.boundaries, self.values = boundaries, values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        ahead = (index for index, end in enumerate(self.boundaries) if self.last_epoch < end)
        return self.values[next(ahead, -1)]


class PolynomialDecay(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        expect_counts(decay_steps=decay_steps)
        expect(power > 0, "'power' must be greater than 0.0.")
        self.decay_steps, self.end_lr, self.power, self.cycle = decay_steps, end_lr, power, cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        cycles = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        progress = min(self.last_epoch / (self.decay_steps * cycles), 1)
        return (self.base_lr - self.end_lr) * power(1 - progress, self.power) + self.end_lr


class LinearWarmup(LRScheduler):
    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        expect_type(float | int | LRScheduler, learning_rate=learning_rate)
        expect_counts(warmup_steps=warmup_steps)
        assert end_lr > start_lr, f"end_lr {end_lr} must be greater than start_lr {start_lr}"
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self.start_lr, self.end_lr = start_lr, end_lr
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            return (
                self.end_lr - self.start_lr
            ) * self.last_epoch / self.warmup_steps + self.start_lr
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, object]:
        state = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            state["LinearWarmup_LR"] = self.learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().set_state_dict(state_dict)
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.set_state_dict(state_dict["LinearWarmup_LR"])


class ExponentialDecay(LRScheduler):
    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        expect(0 < gamma < 1, "'gamma' must be in interval (0.0, 1.0).")
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * power(self.gamma, self.last_epoch)


class StepDecay(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        expect_type(int, step_size=step_size)
        expect(gamma < 1, "gamma should be < 1.0.", ValueError)
        expect_counts(step_size=step_size)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * power(self.gamma, self.last_epoch // self.step_size)


class MultiStepDecay(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        expect_type(list | tuple, milestones=milestones)
        expect(gamma < 1, "gamma should be < 1.0.", ValueError)
        if list(milestones) != sorted(set(milestones)):
            raise ValueError("The elements of milestones must be incremented")
        self.milestones, self.gamma = milestones, gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        passed = bisect.bisect_right(self.milestones, self.last_epoch)
        return self.base_lr * power(self.gamma, passed)


class LambdaDecay(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


def _along_cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) / 2 * (cos(math.pi * progress) + 1)


def _along_line(start: float, end: float, progress: float) -> float:
    return (end - start) * progress + start


class CosineAnnealingDecay(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        expect_type(int, T_max=T_max)
        expect_type(int | float, eta_min=eta_min)
        expect_counts(T_max=T_max)
        self.T_max, self.eta_min = T_max, float(eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        """Paddle goes on from the last rate, which is off the curve if `last_epoch` was given."""
        before = self.last_epoch - 1
        if self.last_epoch == 0 or self.last_lr == self._at(before):
            return self._at(self.last_epoch)
        if before % (2 * self.T_max) == self.T_max:  # The curve's lowest point.
            return self.last_lr + self._at(self.last_epoch) - self.eta_min
        now, then = (_along_cosine(1, 0, epoch / self.T_max) for epoch in (self.last_epoch, before))
        return self.eta_min + now / then * (self.last_lr - self.eta_min)

    def _get_closed_form_lr(self) -> float:
        return self._at(self.last_epoch)

    def _at(self, epoch: int) -> float:
        return _along_cosine(self.base_lr, self.eta_min, epoch / self.T_max)


class OneCycleLR(LRScheduler):
    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        expect_type(int, total_steps=total_steps)
        expect_type(float, phase_pct=phase_pct)
        expect_counts(ValueError, total_steps=total_steps)
        expect(end_learning_rate >= 0, "'end_learning_rate' must not be negative.", ValueError)
        expect(0 <= phase_pct <= 1, "'phase_pct' must be between 0 and 1.", ValueError)
        expect(phase_pct < 0.5 or not three_phase, "'phase_pct' must be less than 0.5", ValueError)
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(
                "'anneal_strategy' must by one of 'cos' or 'linear', "
                f"but received {anneal_strategy}"
            )
        start, peak = max_learning_rate / divide_factor, phase_pct * total_steps - 1
        self.total_steps = total_steps
        self.anneal_func = _along_cosine if anneal_strategy == "cos" else _along_line
        #: The step and the rate at each end of a phase.
        self._corners = [
            (0.0, start),
            (peak, max_learning_rate),
            *[(2 * peak, start)] * three_phase,
            (total_steps - 1, end_learning_rate),
        ]
        super().__init__(start, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"Tried to step {self.last_epoch} times. "
                f"However the number of total steps is {self.total_steps}"
            )
        phases = list(itertools.pairwise(self._corners))
        (first, start), (last, end) = next(
            (p for p in phases if self.last_epoch <= p[1][0]), phases[-1]
        )
        return self.anneal_func(start, end, (self.last_epoch - first) / (last - first))


class CyclicLR(LRScheduler):
    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        expect_type(int | None, step_size_up=step_size_up, step_size_down=step_size_down)
        expect_type(float, exp_gamma=exp_gamma)
        expect_counts(ValueError, step_size_up=step_size_up)
        expect(scale_mode in ("cycle", "iterations"), "'scale_mode' is invalid.", ValueError)
        if scale_fn is None and mode not in ("triangular", "triangular2", "exp_range"):
            raise ValueError(
                "'mode' is invalid and 'scale_fn' is not specified, make sure one of them is valid"
            )
        self.max_lr, self.mode, self.gamma = float(max_learning_rate), mode, exp_gamma
        self.amplitude = self.max_lr - base_learning_rate
        self.cycle_size = float(step_size_up + (step_size_down or step_size_up))
        self.step_up_pct = step_size_up / self.cycle_size
        self.scale_fn = scale_fn or self._scale_of_mode
        self.scale_mode = scale_mode
        if scale_fn is None:
            self.scale_mode = "iterations" if mode == "exp_range" else "cycle"
        super().__init__(base_learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        finished, step = divmod(self.last_epoch, self.cycle_size)
        size = self.cycle_size
        up = round(self.step_up_pct * size, 6)  # The number of steps that the share was made from.
        height = step / up if step <= up else (size - step) / (size - up)
        scale = self.scale_fn(int(finished) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        return self.base_lr + self.amplitude * height * scale

    def _scale_of_mode(self, count: float) -> float:
        if self.mode == "exp_range":
            return power(self.gamma, count)
        return math.ldexp(1, 1 - int(count)) if self.mode == "triangular2" else 1.0


class ReduceOnPlateau(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 0.0001,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-08,
        verbose: bool = False,
    ) -> None:
        self.mode, self.threshold_mode = mode.lower(), threshold_mode.lower()
        if (
            self.mode not in ("min", "max")
            or self.threshold_mode not in ("rel", "abs")
            or factor >= 1
        ):
            raise ValueError(
                "mode must be 'min' or 'max', threshold_mode 'rel' or 'abs', and factor below 1."
            )
        self.factor, self.patience, self.threshold = factor, patience, threshold
        self.cooldown, self.min_lr, self.epsilon, self.verbose = cooldown, min_lr, epsilon, verbose
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch = self.cooldown_counter = self.num_bad_epochs = 0
        self.best: float | None = None

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def step(self, metrics: Scalar, epoch: int | None = None) -> None:  # type: ignore[override]
        expect_type(int | float | np.float32 | np.ndarray | Tensor, metrics=metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            return
        value = number(metrics)
        if self.best is None or self._is_better(value, self.best):
            self.best, self.num_bad_epochs = value, 0
        else:
            self.num_bad_epochs += 1
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lowered = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lowered > self.epsilon:
                self._set(lowered)

    def _is_better(self, current: float, best: float) -> bool:
        margin = self.threshold * (best if self.threshold_mode == "rel" else 1)
        return current < best - margin if self.mode == "min" else current > best + margin
