"""Loss scaling in eager mode. The counting is in Python, with no floor and no ceiling."""

import functools
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, TypeGuard, TypeVar, cast

import numpy as np

from simamp.framework.amp_requests import Scaling, announce, overridable
from simamp.framework.checks import expect
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.optimizing import SkipsUpdates, Stepper
from simamp.framework.phases import in_scaler_phase
from simamp.framework.runtime import composition, is_static, warn
from simamp.framework.tensor import Tensor
from simamp.paddle import _C_ops, _legacy_C_ops
from simamp.paddle.amp.auto_cast import amp_global_state
from simamp.paddle.base import core
from simamp.paddle.base.framework import _dygraph_tracer
from simamp.paddle.static.amp.decorator import OptimizerWithMixedPrecision, Schedule, counter
from simamp.paddle.tensor import to_tensor

__all__ = ["AmpScaler", "GradScaler", "OptimizerState"]


_SETTINGS = ("incr_ratio", "decr_ratio", "incr_every_n_steps", "decr_every_n_nan_or_inf")
_SAVED = (*_SETTINGS, "incr_count", "decr_count", "use_dynamic_loss_scaling")
_PYTORCHS_ORDER = ("init_loss_scaling", "incr_ratio", "decr_ratio", "incr_every_n_steps", "enable")
_Init = TypeVar("_Init", bound=Callable[..., None])


class OptimizerState(Enum):
    INIT = 0
    UNSCALED = 1
    STEPPED = 2


def _flag() -> Tensor:
    return to_tensor(np.zeros(1, bool))


def _skips_updates(optimizer: Stepper) -> TypeGuard[SkipsUpdates]:
    return hasattr(optimizer, "_set_auxiliary_var")


class AmpScaler:
    @in_scaler_phase
    @overridable(enable=False)
    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**15,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 1000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        place = _dygraph_tracer()._expected_place
        if enable and place.is_cpu_place() and not is_static():
            warn(
                "AmpScaler can only be enabled on CUDAPlace, XPUPlace and CustomPlace, current "
                f"place is {place}, so it makes no effect."
            )
            enable = False
        assert not enable or incr_ratio > 1.0, "The incr_ratio must be > 1.0."
        assert not enable or decr_ratio < 1.0, "The decr_ratio must be < 1.0."
        self._enable, self._use_dynamic_loss_scaling = enable, enable and use_dynamic_loss_scaling
        self._init_loss_scaling = init_loss_scaling if enable else 1.0
        self._incr_ratio, self._incr_every_n_steps = incr_ratio, incr_every_n_steps
        self._decr_ratio, self._decr_every_n_nan_or_inf = decr_ratio, decr_every_n_nan_or_inf
        #: The settings that Paddle's scaler lacks, since it is disabled.
        self._unset = set() if enable else {f"_{name}" for name in _SAVED}
        self._incr_count = self._decr_count = 0
        self._scale: Any = None
        self._cache_found_inf: object = None
        self._optimizer_states: dict[int, OptimizerState] = {}
        if enable:
            announce(Scaling(use_dynamic_loss_scaling))
        if enable and is_static():
            self._scale = counter("loss_scaling", init_loss_scaling, "float32")
        elif enable:
            self._found_inf, self._temp_found_inf_value_false = _flag(), _flag()
            #: One for each dtype of gradient: float16, bfloat16 and float32.
            self._found_by_dtype = [_flag(), _flag(), _flag()]
            self.set_init_loss_scaling(init_loss_scaling)

    @in_scaler_phase
    def scale(self, var: Tensor) -> Tensor:
        dtype = amp_global_state().amp_dtype
        if self._enable and self._use_dynamic_loss_scaling and dtype != "float16":
            self._enable = self._use_dynamic_loss_scaling = False
            self._init_loss_scaling = 1.0
            warn(
                f"It is not recommended to use dynamic loss scaling for {dtype}, "
                "so GradScaler is disable by default."
            )
        if is_static():
            var = var.astype("float32")
            return var * self._scale if self._use_dynamic_loss_scaling else var
        return var * self._scale if self._enable else var

    def minimize(self, optimizer: Stepper, *args: Any, **kwargs: Any) -> object:
        if is_static():
            assert isinstance(optimizer, OptimizerWithMixedPrecision), (
                "Decorate the optimizer first."
            )
            if self._use_dynamic_loss_scaling:
                optimizer.follow(
                    self._scale, Schedule(*(getattr(self, f"_{name}") for name in Schedule._fields))
                )
            return optimizer.minimize(*args, **kwargs)
        if not self._enable:
            return optimizer.minimize(*args, **kwargs)
        result = self._unless_overflowed(optimizer, lambda: optimizer.minimize(*args, **kwargs))
        if self._use_dynamic_loss_scaling:
            self._update()
        self._optimizer_states.clear()
        return result or (None, None)

    def _unless_overflowed(self, optimizer: Stepper, step: Callable[[], object]) -> object:
        if self._state_of(optimizer) is OptimizerState.INIT:
            self._unscale(optimizer)
        if not _skips_updates(optimizer):
            self._cache_found_inf = bool(self._found_inf)
            return None if self._cache_found_inf else step()
        # Paddle's optimizers clip and create their state first, and skip only the update.
        optimizer._set_auxiliary_var("found_inf", self._found_inf)
        result = step()
        self._cache_found_inf = optimizer._get_auxiliary_var("found_inf")
        return result

    def _state_of(self, optimizer: Stepper) -> OptimizerState:
        return self._optimizer_states.get(id(optimizer), OptimizerState.INIT)

    @in_scaler_phase
    def _unscale(self, optimizer: Stepper) -> None:
        if not self._enable:
            return
        if self._state_of(optimizer) is OptimizerState.UNSCALED:
            raise RuntimeError(
                "unscale_() has already been called on this optimizer since the last update()."
            )
        if self._state_of(optimizer) is OptimizerState.STEPPED:
            raise RuntimeError("unscale_() is being called after step().")
        groups = getattr(optimizer, "_param_groups", None)
        grouped = groups and isinstance(groups[0], dict)
        parameters = (
            [p for g in groups or () for p in g["params"]] if grouped else optimizer._parameter_list
        )
        self._found_inf = self._temp_found_inf_value_false
        for gradients, found in zip(
            core.eager.get_grads_lists(parameters), self._found_by_dtype, strict=True
        ):
            if gradients:
                _legacy_C_ops.check_finite_and_unscale(gradients, self._scale, gradients, found)
                self._found_inf = _C_ops.bitwise_or(self._found_inf, found)
        self._optimizer_states[id(optimizer)] = OptimizerState.UNSCALED

    @in_scaler_phase
    def _update(self) -> None:
        if not self._enable:
            return
        if self._cache_found_inf:
            self._incr_count, self._decr_count = 0, self._decr_count + 1
            if self._decr_count == self._decr_every_n_nan_or_inf:
                scale = float(self._scale)
                print(
                    f"Found inf or nan, current scale is: {scale}, decrease to: "
                    f"{scale}*{float(self._decr_ratio)}"
                )
                self._scale, self._decr_count = self._scale * self._decr_ratio, 0
        else:
            self._incr_count, self._decr_count = self._incr_count + 1, 0
            if self._incr_count == self._incr_every_n_steps:
                self._scale, self._incr_count = self._scale * self._incr_ratio, 0

    def is_enable(self) -> bool:
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        return self._use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        return self._init_loss_scaling

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        self._init_loss_scaling = new_init_loss_scaling
        self._scale = to_tensor(np.array([new_init_loss_scaling]), "float32")

    def _expect_setting(self, name: str) -> None:
        problem = f"'{type(self).__name__}' object has no attribute '{name}'"
        expect(name not in self._unset, f"{problem}, since it is disabled.", AttributeError)

    def get_incr_ratio(self) -> float:
        self._expect_setting("_incr_ratio")
        return self._incr_ratio

    def set_incr_ratio(self, new_incr_ratio: float) -> None:
        assert new_incr_ratio > 1.0, "The new_incr_ratio must be > 1.0."
        self._incr_ratio = new_incr_ratio
        self._unset.discard("_incr_ratio")

    def get_decr_ratio(self) -> float:
        self._expect_setting("_decr_ratio")
        return self._decr_ratio

    def set_decr_ratio(self, new_decr_ratio: float) -> None:
        assert new_decr_ratio < 1.0, "The new_decr_ratio must be < 1.0."
        self._decr_ratio = new_decr_ratio
        self._unset.discard("_decr_ratio")

    def get_incr_every_n_steps(self) -> int:
        self._expect_setting("_incr_every_n_steps")
        return self._incr_every_n_steps

    def set_incr_every_n_steps(self, new_incr_every_n_steps: int) -> None:
        self._incr_every_n_steps = new_incr_every_n_steps
        self._unset.discard("_incr_every_n_steps")

    def get_decr_every_n_nan_or_inf(self) -> int:
        self._expect_setting("_decr_every_n_nan_or_inf")
        return self._decr_every_n_nan_or_inf

    def set_decr_every_n_nan_or_inf(self, new_decr_every_n_nan_or_inf: int) -> None:
        self._decr_every_n_nan_or_inf = new_decr_every_n_nan_or_inf
        self._unset.discard("_decr_every_n_nan_or_inf")

    def state_dict(self) -> dict[str, object]:
        if not self._enable:
            return {}
        return {
            "scale": self._scale.numpy(),
            **{name: getattr(self, f"_{name}") for name in _SAVED},
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if not self._enable:
            return
        if not state_dict:
            raise RuntimeError(
                "The input state dict is empty, possibly because it was saved from a disabled "
                "instance of GradScaler."
            )
        self.set_init_loss_scaling(np.asarray(state_dict["scale"])[0])
        for name in _SAVED:
            setattr(self, f"_{name}", state_dict[name])


def _also_in_pytorchs_order(init: _Init) -> _Init:
    """A device or a scale in front is not `enable`. A 0 or a 1 still is, as in 3.3.1."""

    @functools.wraps(init)
    def wrapper(self: AmpScaler, *args: object, **kwargs: object) -> None:
        first = args[0] if args and composition() >= 2 else None
        is_device = isinstance(first, str) and first != ""
        if not (is_device or isinstance(first, float) or (isinstance(first, int) and first > 1)):
            return init(self, *args, **kwargs)
        if len(args := args[is_device:]) > len(_PYTORCHS_ORDER):
            raise TypeError(f"GradScaler takes {', '.join(_PYTORCHS_ORDER)}, but got more.")
        return init(self, **dict(zip(_PYTORCHS_ORDER, args, strict=False)) | kwargs)

    return cast(_Init, wrapper)


class GradScaler(AmpScaler):
    """Also answers to PyTorch's names and order, which Paddle adopted after 3.3.1."""

    @also_taking(
        device=None,
        enabled="enable",
        init_scale="init_loss_scaling",
        growth_factor="incr_ratio",
        backoff_factor="decr_ratio",
        growth_interval="incr_every_n_steps",
    )
    @_also_in_pytorchs_order
    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**16,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        super().__init__(
            enable,
            init_loss_scaling,
            incr_ratio,
            decr_ratio,
            incr_every_n_steps,
            decr_every_n_nan_or_inf,
            use_dynamic_loss_scaling,
        )

    def unscale_(self, optimizer: Stepper) -> None:
        self._unscale(optimizer)

    def step(self, optimizer: Stepper) -> None:
        if not self._enable:
            optimizer.step()
            return
        if self._state_of(optimizer) is OptimizerState.STEPPED:
            raise RuntimeError("step() has already been called since the last update().")
        self._unless_overflowed(optimizer, optimizer.step)
        self._optimizer_states[id(optimizer)] = OptimizerState.STEPPED
        if not self._use_dynamic_loss_scaling:
            self._optimizer_states.clear()

    def update(self) -> None:
        if self._enable and self._use_dynamic_loss_scaling:
            self._update()
            self._optimizer_states.clear()

    def get_scale(self) -> float:
        if self._enable:
            return float(self._scale)
        return 0.0 if composition() >= 2 else 1.0

    is_enabled = AmpScaler.is_enable
    get_growth_factor, set_growth_factor = AmpScaler.get_incr_ratio, AmpScaler.set_incr_ratio
    get_backoff_factor, set_backoff_factor = AmpScaler.get_decr_ratio, AmpScaler.set_decr_ratio
    get_growth_interval = AmpScaler.get_incr_every_n_steps
    set_growth_interval = AmpScaler.set_incr_every_n_steps
