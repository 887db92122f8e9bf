"""What all optimizers share: groups, clipping, decay, master weights, state and skipped steps."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from simamp.arithmetic.formats import FLOAT32, HALVES, DType
from simamp.framework.parameters import persistent
from simamp.framework.runtime import current_machine, is_static, runtime, unique_name, warn
from simamp.framework.tensor import Op, Tensor, run
from simamp.ops.creation import Fill
from simamp.ops.optimizers import Adam, Skippable
from simamp.paddle import tensor as T
from simamp.paddle.autograd import no_grad
from simamp.paddle.nn.clip import GradientClipBase, Pairs
from simamp.paddle.nn.initializer import Constant
from simamp.paddle.optimizer.lr import LRScheduler
from simamp.paddle.regularizer import L2Decay

__all__ = ["Optimizer"]

Options = Mapping[str, Any]


class Slot(NamedTuple):
    """One tensor of state that an optimizer keeps for each weight."""

    name: str
    dtype: DType
    fill: float = 0.0
    #: None for the weight's own.
    shape: tuple[int, ...] | None = None


def as_regularizer(decay: Any) -> Any:
    return L2Decay(float(decay)) if isinstance(decay, int | float) else decay


class Optimizer:
    _multi_precision = False
    _use_multi_tensor = False
    #: How Paddle's warning about half precision names the dtypes and the optimizer.
    _warning_words = ("FP16/BF16", "Adam")

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        if isinstance(parameters, Tensor | dict):
            raise TypeError(
                "`parameters` should be an iterable of Tensors or of dicts, "
                f"not a {type(parameters).__name__}."
            )
        if parameters is None and not is_static():
            raise AttributeError(
                "parameters argument given to the Optimizer should not be None in dygraph mode."
            )
        if not isinstance(learning_rate, float | LRScheduler):
            raise TypeError(
                f"learning rate should be float or LRScheduler, got {type(learning_rate)} here"
            )
        if not isinstance(grad_clip, GradientClipBase | None):
            raise TypeError("'grad_clip' should be an instance of GradientClipBase's derived class")
        self._learning_rate, self._grad_clip, self._name = learning_rate, grad_clip, name
        self.regularization = as_regularizer(weight_decay)
        self._parameter_list: list[Any] = [] if parameters is None else list(parameters)
        self._param_groups: list[Any] = self._parameter_list
        if self._parameter_list and isinstance(self._parameter_list[0], dict):
            self._param_groups = []
            for group in self._parameter_list:
                self._add_param_group(dict(group))
        self._accumulators: dict[str, dict[str, Tensor]] = {}
        #: Loaded state, waiting for the first step to create the tensors that it belongs in.
        self._accumulators_holder: dict[str, Any] = {}
        self._master_weights: dict[str, Tensor] = {}
        self._master_grads: dict[str, Tensor] = {}
        self._auxiliary_vars: dict[str, Any] = {}
        self._states: dict[str, list[Tensor]] = {}
        self._rate: Tensor | None = None

    def _slots(self, dtype: DType, options: Options) -> list[Slot]:
        """The state to keep for a weight of `dtype`, in the order that the op takes it."""
        return []

    def _update_op(self, parameter: Tensor, options: Options) -> Op:
        raise NotImplementedError

    def _add_param_group(self, param_group: dict[str, Any]) -> None:
        members = param_group["params"]
        if isinstance(members, set):
            raise TypeError(
                "optimizer parameters should be in ordered collections, but received set."
            )
        param_group["params"] = [members] if isinstance(members, Tensor) else list(members)
        if not set(map(id, param_group["params"])).isdisjoint(map(id, self._parameters())):
            raise ValueError("some parameters appear in more than one parameter group")
        param_group.setdefault("grad_clip", self._grad_clip)
        for parameter in param_group["params"]:
            parameter.optimize_attr["learning_rate"] = param_group.get("learning_rate", 1.0)
            self._adopt(parameter, param_group)
        self._param_groups.append(param_group)

    def _adopt(self, parameter: Any, group: dict[str, Any]) -> None:
        parameter.regularizer = as_regularizer(group.get("weight_decay", self.regularization))

    def _groups(self) -> list[dict[str, Any]]:
        if self._param_groups and isinstance(self._param_groups[0], dict):
            return self._param_groups
        return [{"params": self._param_groups, "grad_clip": self._grad_clip}]

    def _parameters(self) -> list[Any]:
        return [parameter for group in self._groups() for parameter in group["params"]]

    def _set_auxiliary_var(self, key: str, val: Any) -> None:
        self._auxiliary_vars[key] = val

    def _get_auxiliary_var(self, key: str) -> Any:
        return self._auxiliary_vars.get(key)

    def step(self) -> None:
        for group in self._groups():
            self._apply(gradients_of(p for p in group["params"] if not p.stop_gradient), group)
        current_machine().advance_step()

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
    ) -> tuple[list[Any], Pairs]:
        """In eager mode this only steps: `backward` must have been called."""
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        self.apply_gradients(pairs)
        if not is_static():
            current_machine().advance_step()
        return [], pairs

    def backward(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
        callbacks: Any = None,
    ) -> Pairs:
        builder: Any = current_machine().recorder
        if builder is None:
            return gradients_of(parameters or self._parameters())
        return builder.append_backward(loss, parameters or self._parameters(), no_grad_set)

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        self._apply(
            [(p, g) for p, g in params_grads if not p.stop_gradient], {"grad_clip": self._grad_clip}
        )
        return []

    def _apply(self, pairs: Pairs, group: dict[str, Any]) -> None:
        machine, options = current_machine(), ChainMap(group, getattr(self, "_defaults", {}))
        with no_grad(), machine.scope(phase="optimizer"):
            if group["grad_clip"] is not None:
                pairs = group["grad_clip"](pairs)
            pairs = [(p, self._regularized(p, g)) for p, g in pairs]
            if not pairs:
                return
            rate = self._rate_tensor(pairs[0][0])
            for parameter, _ in pairs:
                if parameter.name not in self._states:
                    with machine.scope(layer=parameter.name):
                        self._create_state(parameter, options)
            found_inf = self._get_auxiliary_var("found_inf")
            if not is_static() and found_inf is not None:
                self._set_auxiliary_var("found_inf", bool(found_inf))
                if found_inf:
                    return
            for parameter, gradient in pairs:
                with machine.scope(layer=parameter.name):
                    self._update(parameter, gradient, rate, options)

    def _update(self, parameter: Tensor, gradient: Tensor, rate: Tensor, options: Options) -> None:
        factor = getattr(parameter, "optimize_attr", {}).get("learning_rate", 1.0)
        master = self._master_weights.get(parameter.name) if self._has_master(parameter) else None
        state = self._states[parameter.name]
        inputs = (parameter, master, gradient, rate if factor == 1 else rate * factor, *state)
        op = self._update_op(parameter, options)
        skip = self._get_auxiliary_var("found_inf") if is_static() else None
        if skip is not None and isinstance(op, Adam):
            op, inputs = Skippable(op), (*inputs, skip)
        run.update(op, inputs, (parameter, master, *state))

    def _has_master(self, parameter: Tensor) -> bool:
        return self._multi_precision and parameter._array.dtype in HALVES

    def _regularized(self, parameter: Tensor, gradient: Tensor) -> Tensor:
        regularizer = getattr(parameter, "regularizer", None) or self.regularization
        if regularizer is None:
            return gradient
        weight = parameter
        if parameter.dtype != gradient.dtype:
            master = self._master_weights.get(parameter.name)
            weight = parameter.astype(gradient.dtype) if master is None else master
        return T.add_n([gradient, regularizer(weight)])

    def _rate_tensor(self, first: Tensor) -> Tensor:
        dtype = first._array.dtype
        if dtype in HALVES and dtype != runtime().default_dtype:
            dtype = FLOAT32
        builder: Any = current_machine().recorder
        if builder is not None:
            return builder.supplied("learning_rate", dtype, self.get_lr)
        if self._rate is None or isinstance(self._learning_rate, LRScheduler):
            self._rate = run(Fill((), dtype, float(self.get_lr())))
        return self._rate

    def _create_state(self, parameter: Tensor, options: Options) -> None:
        weight = parameter
        if self._has_master(parameter):
            weight = self._master_weight(parameter)
        elif parameter._array.dtype in HALVES:
            dtypes, optimizer = self._warning_words
            warn(
                f"Accumulating with {dtypes} in optimizer can lead to poor accuracy or slow "
                f"convergence.Consider using multi_precision=True option of the {optimizer} "
                "optimizer."
            )
        slots = self._slots(weight._array.dtype, options)
        self._states[parameter.name] = [self._accumulator(weight, slot) for slot in slots]

    def _master_weight(self, parameter: Tensor) -> Tensor:
        def widen(master: Tensor) -> None:
            master._write(T.cast(parameter, "float32")._array)

        # Named even if it was loaded, since its name is part of those of the state.
        name = unique_name(f"{parameter.name}_fp32_master")
        if parameter.name not in self._master_weights:
            self._master_weights[parameter.name] = persistent(
                Tensor, name, parameter.shape, "float32", widen
            )
        return self._master_weights[parameter.name]

    def _accumulator(self, weight: Tensor, slot: Slot) -> Tensor:
        kind = slot.name if self._name is None else f"{self._name}_{slot.name}"
        name = unique_name(f"{weight.name}_{kind}")
        tensor = persistent(
            Tensor, name, slot.shape or weight.shape, slot.dtype, Constant(slot.fill)
        )
        if self._accumulators_holder:
            assert name in self._accumulators_holder, (
                f"Optimizer set error, {name} should in state dict"
            )
            tensor.set_value(self._accumulators_holder.pop(name))
        self._accumulators.setdefault(kind, {})[weight.name] = tensor
        return tensor

    def clear_grad(self, set_to_zero: bool = True) -> None:
        for parameter in self._parameters():
            if not parameter.stop_gradient:
                parameter.clear_gradient(set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        self.clear_grad(not set_to_none)

    def get_lr(self) -> float:
        return (
            self._learning_rate()
            if isinstance(self._learning_rate, LRScheduler)
            else self._learning_rate
        )

    def set_lr(self, value: float) -> None:
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError(
                "optimizer's learning rate can't be LRScheduler when invoke this API."
            )
        self._learning_rate, self._rate = float(value), None

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        self._learning_rate = scheduler

    def _named_state(self) -> dict[str, Tensor]:
        return {x.name: x for by_weight in self._accumulators.values() for x in by_weight.values()}

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = self._named_state() or dict(self._accumulators_holder)
        if self._master_weights:
            state["master_weights"] = self._master_weights
        if isinstance(self._learning_rate, LRScheduler):
            state["LR_Scheduler"] = self._learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        state = dict(state_dict)
        schedule = state.pop("LR_Scheduler", None)
        if isinstance(self._learning_rate, LRScheduler) and schedule is not None:
            self._learning_rate.set_state_dict(schedule)
        for name, values in state.pop("master_weights", {}).items():
            master = T.to_tensor(values)
            master.name = getattr(values, "name", f"{name}_fp32_master_0")
            self._master_weights[name] = master
        for name, tensor in self._named_state().items():
            assert name in state, f"optimizer Tensor {name} not found"
            tensor.set_value(state.pop(name))
        self._accumulators_holder = state

    load_state_dict = set_state_dict


def gradients_of(parameters: Iterable[Tensor]) -> Pairs:
    pairs = ((p, getattr(p, "main_grad", None)) for p in parameters)
    chosen = ((p, p._grad if main is None else main) for p, main in pairs)
    return [(parameter, gradient) for parameter, gradient in chosen if gradient is not None]
