"""What all optimizers share: groups, clipping, decay, master weights, state and skipped steps.

The private methods and attributes are Paddle's, since its other optimizers and users' own
subclasses call and override them. A step runs `_apply_optimize` for each group, which clips,
decays and calls `_create_optimization_pass`. That calls a subclass's `_create_accumulators`,
its `_append_optimize_op` for each parameter, and its `_finish_update`.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar

from simamp.arithmetic.formats import FLOAT32, HALVES
from simamp.framework.arguments import TensorLike
from simamp.framework.checks import expect, expect_type
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.flags import is_on
from simamp.framework.gradients import with_gradients
from simamp.framework.graph.pir import ops_since
from simamp.framework.graph.program import Call, Program
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.moment_scales import load_scale, saved_scales
from simamp.framework.optimizing import Group, Pair, Pairs, members, trainable, with_keyed_events
from simamp.framework.parameters import Parameter, persistent
from simamp.framework.runtime import (
    composition,
    current_mode,
    is_static,
    runtime,
    unique_name,
)
from simamp.framework.tensor import Tensor, run
from simamp.ops.creation import Fill
from simamp.paddle import tensor as T
from simamp.paddle.autograd import no_grad
from simamp.paddle.base.layer_helper_base import LayerHelperBase
from simamp.paddle.nn.clip import GradientClipBase
from simamp.paddle.nn.initializer import Constant
from simamp.paddle.optimizer.lr import LambdaDecay, LRScheduler
from simamp.paddle.pir.core import default_main_program
from simamp.paddle.regularizer import L2Decay, WeightDecayRegularizer

__all__ = ["Optimizer"]

Rate = float | LRScheduler
Parameters = Iterable[Tensor] | Iterable[Group] | None
Decay = float | WeightDecayRegularizer | None
_Item = TypeVar("_Item")


def as_regularizer(decay: Decay) -> WeightDecayRegularizer | None:
    return L2Decay(float(decay)) if isinstance(decay, int | float) else decay


@with_keyed_events
class Optimizer:
    _multi_precision = False
    _use_multi_tensor: bool | None = None
    _master_grad = False
    # Paddle's borrowed members read these. They say how state is laid out, and change no value.
    _use_fusion_storage = _need_refuse = False
    fusion_storage = merged_model_params = None
    _fuse_buffer_version = 0

    def __init__(
        self,
        learning_rate: Rate,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        _check_arguments(learning_rate, parameters, grad_clip)
        self._learning_rate, self._grad_clip, self._name = learning_rate, grad_clip, name
        self.regularization = as_regularizer(weight_decay)
        self._default_dict = self._group_defaults()
        self._parameter_list: Any = None if parameters is None else list(parameters)
        self._param_groups: Any = self._parameter_list
        if self._is_grouped():
            self._param_groups = []
            for group in self._parameter_list or ():
                self._add_param_group(dict(group))
        self._dtype = next((parameter.dtype for parameter in self._all_parameters()), None)
        #: By program. Eager mode has one rate, under None.
        self._learning_rate_map: dict[Program | None, Tensor] = {}
        #: By kind, and then by the name of the weight: the master's, if there is one.
        self._accumulators: dict[str, dict[str, Tensor]] = defaultdict(dict)
        #: Loaded state, waiting for the first step to create the tensors that it belongs in.
        self._accumulators_holder: dict[str, TensorLike] = {}
        self._already_create_accumulator: set[str] = set()
        self._opti_name_list: list[str] = []
        self._param_device_map: dict[str, str] = {}
        self._master_weights: dict[str, Tensor] = {}
        self._master_grads: dict[str, Tensor] = {}
        self._auxiliary_vars: dict[str, object] = {}

    @cached_property
    def helper(self) -> LayerHelperBase:
        """Borrowed when a subclass first asks, since nothing here needs it."""
        return import_module("simamp.paddle.base").layer_helper.LayerHelper(type(self).__name__)

    # What a subclass defines.

    def _create_accumulators(self, block: Program, parameters: list[Tensor] | Group) -> None:
        """Make any state that these parameters do not have yet."""

    def _append_optimize_op(self, block: Program, param_and_grad: Pair | Group) -> None:
        raise NotImplementedError(
            "Optimizer has no update of its own. Use a subclass, such as Adam."
        )

    def _finish_update(self, block: Program, parameters_and_grads: Pairs | Group) -> None:
        """Runs after a group's updates, and also when an overflow has skipped them."""

    def _update_param_group(self, parameters: Group) -> object:
        """Take the group's settings for the optimizer's own, and give its "params"."""

    # Groups.

    def _is_grouped(self) -> bool:
        return bool(self._param_groups) and isinstance(self._param_groups[0], dict)

    def _all_parameters(self) -> list[Tensor]:
        if self._is_grouped():
            return [parameter for group in self._param_groups for parameter in group["params"]]
        return list(self._param_groups or ())

    def _add_param_group(self, param_group: Group) -> None:
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError(
                "optimizer parameters should be in ordered collections, but received set."
            )
        param_group["params"] = [given] if isinstance(given, Tensor) else list(given)
        if not set(map(id, param_group["params"])).isdisjoint(map(id, self._all_parameters())):
            raise ValueError("some parameters appear in more than one parameter group")
        for key, value in (self._group_defaults() | self._default_dict).items():
            param_group.setdefault(key, value)
        for parameter in param_group["params"]:
            parameter.optimize_attr["learning_rate"] = param_group.get("learning_rate", 1.0)
            self._give_decay(parameter, param_group["weight_decay"])
        self._param_groups.append(param_group)

    def _group_defaults(self) -> Group:
        return {"weight_decay": self.regularization, "grad_clip": self._grad_clip}

    def _give_decay(self, parameter: Parameter, decay: Decay) -> None:
        parameter.regularizer = as_regularizer(decay)

    # A step.

    @no_grad()
    def step(self) -> None:
        def pairs(parameters: Iterable[Tensor]) -> Pairs:
            return with_gradients(p for p in parameters if not p.stop_gradient)

        if not current_mode().has_values:
            paddle_rejects(AssertionError("We only support 'step()' in dynamic graph mode."))
        if not self._is_grouped():
            self._apply_optimize(None, None, pairs(self._all_parameters()))
            return
        for index, group in enumerate(self._param_groups):
            self._apply_optimize(None, None, group | {"params": pairs(group["params"])}, index)

    def minimize(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[list[Call], Pairs]:
        """In eager mode this only steps: `backward` must have been called."""
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        return self._apply_optimize(loss, startup_program, trainable(pairs)), pairs

    def backward(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
        callbacks: object = None,
    ) -> Pairs:
        expect(
            parameters or is_static() or not self._is_grouped(),
            "(InvalidType) With parameter groups, call step: this takes a list of Tensor.",
            TypeError,
        )
        wanted = parameters or self._all_parameters()
        appended = current_mode().append_backward(loss, wanted, no_grad_set)
        return with_gradients(wanted) if appended is None else appended

    @no_grad()
    def apply_gradients(self, params_grads: Pairs) -> list[Call]:
        if composition() >= 2 and not hasattr(self, "_sorted"):
            params_grads = sorted(params_grads, key=lambda pair: pair[0].name)
        pairs = self._clipped_and_decayed(trainable(params_grads), self._grad_clip)
        return self._create_optimization_pass(pairs)

    @no_grad()
    def _apply_optimize(
        self,
        loss: Tensor | None,
        startup_program: Program | None,
        params_grads: Pairs | Group,
        param_group_idx: int = 0,
    ) -> list[Call]:
        if is_on("FLAGS_shard_bypass_dygraph_optimizer") and not is_static():
            return []
        if isinstance(params_grads, dict):
            clip = params_grads["grad_clip"]
            params_grads["params"] = self._clipped_and_decayed(params_grads["params"], clip)
        else:
            params_grads = self._clipped_and_decayed(params_grads, self._grad_clip)
        return self._create_optimization_pass(params_grads, param_group_idx=param_group_idx)

    def _clipped_and_decayed(self, pairs: Pairs, clip: Callable[[Pairs], Pairs] | None) -> Pairs:
        clipped = pairs if clip is None else clip(pairs)
        return self.append_regularization_ops(clipped, self.regularization)

    def append_regularization_ops(
        self, parameters_and_grads: Pairs, regularization: WeightDecayRegularizer | None = None
    ) -> Pairs:
        return [
            (param, self._create_regularization_of_grad(param, grad, regularization))
            for param, grad in parameters_and_grads
        ]

    def _create_regularization_of_grad(
        self, param: Tensor, grad: Tensor, regularization: WeightDecayRegularizer | None = None
    ) -> Tensor:
        regularizer = getattr(param, "regularizer", None) or regularization
        if regularizer is None or grad is None:
            return grad
        weight = param
        if param.dtype != grad.dtype:
            master = self._master_weights.get(param.name)
            weight = param.astype(grad.dtype) if master is None else master
        # simamp 0.1 passed the weight alone, and users' regularizers may still expect that.
        if len(inspect.signature(regularizer).parameters) == 1:
            return T.add_n([grad, regularizer(weight)])
        return T.add_n([grad, regularizer(weight, grad, default_main_program().global_block())])

    def _create_optimization_pass(
        self, parameters_and_grads: Pairs | Group, param_group_idx: int = 0
    ) -> list[Call]:
        def in_group(item: _Item) -> _Item | Group:
            given = parameters_and_grads
            return given | {"params": item} if isinstance(given, dict) else item

        pairs = trainable(members(parameters_and_grads))
        if not pairs:
            return []
        block, self._dtype = default_main_program().global_block(), pairs[0][0].dtype
        self._create_global_learning_rate()
        self._create_accumulators(block, in_group([parameter for parameter, _ in pairs]))
        start = len(block.steps)
        if self._use_multi_tensor and composition() >= 2 and not is_static():
            pairs.sort(key=lambda pair: pair[0]._array.dtype != FLOAT32)
        if not self._skips_updates():
            for pair in pairs:
                if pair[1] is not None:
                    self._append_optimize_op(block, in_group(pair))
        self._finish_update(block, parameters_and_grads)
        return ops_since(block, start)

    def _skips_updates(self) -> bool:
        """The scaler reads the answer back. A static program leaves the choice to its ops."""
        found_inf = self._get_auxiliary_var("found_inf")
        if found_inf is None or not current_mode().has_values:
            return False
        self._set_auxiliary_var("found_inf", bool(found_inf))
        return bool(found_inf)

    def _set_auxiliary_var(self, key: str, val: object) -> None:
        self._auxiliary_vars[key] = val

    def _get_auxiliary_var(self, key: str) -> object:
        return self._auxiliary_vars.get(key)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        for parameter in self._all_parameters():
            if not parameter.stop_gradient:
                parameter.clear_gradient(set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        self.clear_grad(not set_to_none)

    # The learning rate.

    def get_lr(self) -> float:
        rate = self._learning_rate
        return rate() if isinstance(rate, LRScheduler) else rate

    def set_lr(self, value: float) -> None:
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError(
                "optimizer's learning rate can't be LRScheduler when invoke this API."
            )
        expect_type(int | float, value=value)
        self._learning_rate = float(value)
        rate = self._learning_rate_map.pop(None, None)
        if rate is not None and composition() >= 2 and not is_static():
            self._learning_rate_map[None] = run(Fill((), rate._array.dtype, float(value)))

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        expect_type(LRScheduler, scheduler=scheduler)
        self._learning_rate = scheduler

    def _create_global_learning_rate(self) -> None:
        default = runtime().default_dtype
        dtype = numpy_dtype(self._dtype or default)
        if dtype in HALVES and dtype != default:
            dtype = FLOAT32
        if (rate := current_mode().supplied("learning_rate", dtype, self.get_lr)) is not None:
            self._learning_rate_map[default_main_program()] = rate
        elif None not in self._learning_rate_map or isinstance(self._learning_rate, LRScheduler):
            self._learning_rate_map[None] = run(Fill((), dtype, float(self.get_lr())))

    def _global_learning_rate(self, program: Program | None = None) -> Any:
        """A tensor, or None before the first step."""
        key = None if current_mode().has_values else program or default_main_program()
        return self._learning_rate_map.get(key)

    def _create_param_lr(self, param_and_grad: Pair) -> Tensor:
        factor = (getattr(param_and_grad[0], "optimize_attr", None) or {}).get("learning_rate", 1)
        rate = self._global_learning_rate()
        return rate if factor == 1 else rate * factor

    # Master weights and state.

    def _is_dtype_fp16_or_bf16(self, dtype: DTypeLike) -> bool:
        return numpy_dtype(dtype) in HALVES

    def _gen_master_weight_var_name(self, param: Tensor) -> str:
        return unique_name(f"{param.name}_fp32_master")

    def _create_master_weight(self, param: Tensor) -> Tensor:
        def widen(master: Tensor) -> None:
            master._write(T.cast(param, "float32")._array)

        # Named even if it was loaded, since its name is part of those of the state.
        name = self._gen_master_weight_var_name(param)
        if param.name not in self._master_weights:
            master = persistent(Tensor, name, param.shape, "float32", widen)
            self._master_weights[param.name] = master
        return self._master_weights[param.name]

    def _accumulator_kind(self, name: str) -> str:
        return name if self._name is None else f"{self._name}_{name}"

    def _add_accumulator(
        self,
        name: str,
        param: Tensor,
        dtype: DTypeLike = None,
        fill_value: float = 0.0,
        shape: Sequence[int] | None = None,
        type: object = None,
        device: object = None,
    ) -> Tensor:
        """State is always dense, and its place changes no value: `type` and `device` are moot."""
        kind = self._accumulator_kind(name)
        if param.name in self._accumulators.get(kind, ()):
            return self._accumulators[kind][param.name]
        name, shape = unique_name(f"{param.name}_{kind}"), param.shape if shape is None else shape
        tensor = persistent(Tensor, name, shape, dtype or param.dtype, Constant(float(fill_value)))
        if self._accumulators_holder:
            assert name in self._accumulators_holder, (
                f"Optimizer set error, {name} should in state dict"
            )
            tensor.set_value(self._accumulators_holder.pop(name))
            load_scale(tensor, self._accumulators_holder)
        self._opti_name_list.append(name)
        self._accumulators[kind][param.name] = tensor
        return tensor

    def _get_accumulator(self, name: str, param: Tensor) -> Tensor:
        kind = self._accumulator_kind(name)
        if param.name not in self._accumulators.get(kind, ()):
            raise LookupError(f"Accumulator {kind} does not exist for parameter {param.name}")
        return self._accumulators[kind][param.name]

    def _get_accumulator_master(self, name: str, param: Tensor) -> Tensor:
        """The state of the parameter's master weight, unless it was made before there was one."""
        master = self._master_weights.get(param.name, param)
        has_state = master.name in self._accumulators.get(self._accumulator_kind(name), ())
        return self._get_accumulator(name, master if has_state else param)

    def _named_state(self) -> dict[str, Tensor]:
        return {x.name: x for by_weight in self._accumulators.values() for x in by_weight.values()}

    def state_dict(self) -> dict[str, object]:
        state: dict[str, object] = dict(self._named_state() or self._accumulators_holder)
        state |= saved_scales(self._named_state().values())
        if self._master_weights:
            state["master_weights"] = self._master_weights
        if isinstance(self._learning_rate, LRScheduler):
            state["LR_Scheduler"] = self._learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        state = dict(state_dict)
        schedule = state.pop("LR_Scheduler", None)
        if isinstance(self._learning_rate, LRScheduler):
            expect(
                schedule is not None or isinstance(self._learning_rate, LambdaDecay),
                "LR_Scheduler state must be included in the state dict except LambdaDecay",
            )
            if schedule is not None:
                self._learning_rate.set_state_dict(schedule)
        for name, values in state.pop("master_weights", {}).items():
            if isinstance(values, tuple):
                raise TypeError(
                    "These master weights were read with pickle, as Model.load does, and Paddle "
                    "cannot resume from them either. Read the file with paddle.load."
                )
            # Existing state is filed under the name of the master that this one replaces.
            namesake = self._master_weights.get(name, values) if self._accumulators else values
            master = T.to_tensor(values)
            master.name = getattr(namesake, "name", f"{name}_fp32_master_0")
            self._master_weights[name] = master
        for name, tensor in self._named_state().items():
            assert name in state, f"optimizer Tensor {name} not found"
            tensor.set_value(state.pop(name))
            load_scale(tensor, state)
        self._accumulators_holder = state

    load_state_dict = set_state_dict


def _check_arguments(learning_rate: object, parameters: object, grad_clip: object) -> None:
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
