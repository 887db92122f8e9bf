"""The optimizer wrapper that adds casts and loss scaling to a program."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from simamp.arithmetic.formats import BOOL, BY_NAME, FLOAT32, HALVES
from simamp.arithmetic.rounding import convert
from simamp.framework.amp_requests import Scaling, announce, overridable
from simamp.framework.graph.builder import as_written
from simamp.framework.graph.program import Call, Program
from simamp.framework.graph.replay import Scope
from simamp.framework.graph.rewrite import Rewrite
from simamp.framework.optimizing import Pairs
from simamp.framework.parameters import persistent
from simamp.framework.places import Place
from simamp.framework.runtime import current_machine, unique_name, warn
from simamp.framework.tensor import Tensor, run
from simamp.ops.creation import filled
from simamp.ops.loss_scaling import CheckFiniteAndUnscale, UpdateLossScaling
from simamp.paddle import tensor as T
from simamp.paddle.base.executor import global_scope
from simamp.paddle.base.framework import use_pir_api
from simamp.paddle.nn.initializer import Constant
from simamp.paddle.optimizer import Optimizer
from simamp.paddle.pir.core import default_main_program, program_guard
from simamp.paddle.static.amp.fp16_lists import AutoMixedPrecisionLists, check_amp_dtype

__all__ = ["OptimizerWithMixedPrecision", "decorate"]

_OLD_KEYWORDS = frozenset({"use_pure_fp16", "use_fp16_guard", "use_bf16"})


def counter(name: str, start: float, dtype: str) -> Tensor:
    with current_machine().scope(phase="init"):
        return persistent(Tensor, unique_name(name), [1], dtype, Constant(start))


class Schedule(NamedTuple):
    """How a dynamic loss scale moves."""

    incr_every_n_steps: int
    decr_every_n_nan_or_inf: int
    incr_ratio: float
    decr_ratio: float


class OptimizerWithMixedPrecision:
    def __init__(
        self,
        optimizer: Optimizer,
        amp_lists: AutoMixedPrecisionLists | None,
        level: str,
        dtype: str,
        init_loss_scaling: float = 1.0,
        schedule: Schedule | None = None,
        use_amp_guard: bool = False,
        use_master_grad: bool = False,
        use_promote: bool = False,
    ) -> None:
        if dtype == "bfloat16" and schedule is not None:
            schedule, init_loss_scaling = None, 1.0
            warn(
                "Dynamic loss scaling for bfloat16 amp training is disabled, and the "
                "init_loss_scaling is changed to 1.0 automatically by PaddlePaddle."
            )
        if schedule is not None or init_loss_scaling != 1:
            announce(Scaling(is_dynamic=schedule is not None))
        self._optimizer, self._amp_lists, self._amp_level = optimizer, amp_lists, level
        self._init_loss_scaling, self._schedule = init_loss_scaling, schedule
        self._use_master_grad = use_master_grad and level == "O2"
        self._rewrite = amp_lists and Rewrite(
            amp_lists, level, BY_NAME[dtype], use_amp_guard, use_promote
        )
        self._loss_scaling: Tensor | None = None
        self._scaled_loss: Tensor | None = None
        self._train_program: Program | None = None

    @property
    def _use_dynamic_loss_scaling(self) -> bool:
        return self._schedule is not None

    def follow(self, scale: Tensor, schedule: Schedule) -> None:
        """Unscale by a GradScaler's variable. The loss that comes in is already scaled."""
        self._loss_scaling, self._schedule = scale, schedule

    def get_loss_scaling(self) -> Tensor:
        assert self._loss_scaling is not None, (
            "Please call minimize() before calling get_loss_scaling()."
        )
        return self._loss_scaling

    def get_scaled_loss(self) -> Tensor | None:
        return self._scaled_loss

    def minimize(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Sequence[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[list[Call], Pairs]:
        with program_guard(default_main_program(), startup_program):
            pairs = self.backward(loss, None, parameter_list, no_grad_set)
            return self.apply_gradients(pairs), pairs

    def backward(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Sequence[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
        callbacks: object = None,
    ) -> Pairs:
        self._train_program = default_main_program()
        if not use_pir_api() and self._rewrite:
            if self._amp_level == "O2":
                self._rewrite.cast_parameters(self._train_program)
            loss = self._rewrite.apply(self._train_program, loss)[0].astype("float32")
        if self._loss_scaling is None and (self._schedule or self._init_loss_scaling != 1):
            self._loss_scaling = counter("loss_scaling", self._init_loss_scaling, "float32")
            with current_machine().scope(phase="scaler"):
                loss = loss.astype("float32") * self._loss_scaling
        self._scaled_loss = loss
        return self._optimizer.backward(
            loss, startup_program, parameter_list, no_grad_set, callbacks
        )

    def apply_gradients(self, params_grads: Pairs) -> list[Call]:
        with as_written():
            with current_machine().scope(phase="scaler"):
                if self._use_master_grad:
                    params_grads = [(p, self._master_grad(g)) for p, g in params_grads]
                if self._loss_scaling is not None:
                    self._optimizer._set_auxiliary_var(
                        "found_inf", self._unscale([g for _, g in params_grads])
                    )
            return self._optimizer.apply_gradients(params_grads)

    def _master_grad(self, gradient: Tensor) -> Tensor:
        if gradient._array.dtype not in HALVES:
            return gradient
        master = self._optimizer._master_grads[gradient.name] = gradient.astype("float32")
        return master

    def _unscale(self, gradients: list[Tensor]) -> Tensor:
        """Give whether any overflowed. A dynamic scale also zeroes them then."""
        by_dtype = (
            [g for g in gradients if (g._array.dtype in HALVES) == half] for half in (False, True)
        )
        groups, flags = list(filter(None, by_dtype)), []
        for group in groups:
            flags.append(Tensor._of(filled((1,), False, BOOL), group[0]._place))
            run.update(CheckFiniteAndUnscale(), (self._loss_scaling, *group), (flags[-1], *group))
        found = flags[0] if len(flags) == 1 else T.any(T.concat(flags))
        if self._schedule is not None:
            state = (
                self._loss_scaling,
                counter("num_good_steps", 0, "int32"),
                counter("num_bad_steps", 0, "int32"),
            )
            for index, group in enumerate(groups):
                op = UpdateLossScaling(*self._schedule, stop_update=index > 0)
                run.update(op, (found, *state, *group), (*state, *group))
        return found

    def amp_init(
        self,
        place: Place | str,
        scope: Scope | None = None,
        test_program: Program | None = None,
        use_fp16_test: bool = False,
        rewrite_master_weight: bool = False,
    ) -> None:
        """Cast the initialized parameters to what the rewritten program needs."""
        assert self._train_program is not None, "Please call the minimize method first."
        variables = (scope or global_scope()).variables
        for name, parameter in self._train_program.parameters.items():
            if name in variables and variables[name].dtype != parameter.dtype:
                rounded = convert(variables[name]._array, parameter._array.dtype)
                variables[name] = Tensor._of(rounded, parameter._place)
                if rewrite_master_weight and name in self._optimizer._master_weights:
                    master = self._optimizer._master_weights[name].name
                    variables[master] = Tensor._of(convert(rounded, FLOAT32), parameter._place)
        if (
            test_program is not None
            and self._rewrite
            and (self._amp_level == "O2" or use_fp16_test)
        ):
            self._rewrite.apply(test_program)


def decorate(optimizer: Optimizer, *args: Any, **kwargs: Any) -> OptimizerWithMixedPrecision:
    """Has Paddle's two signatures: by `level` and `dtype`, or the older by `use_pure_fp16`."""
    is_old = _OLD_KEYWORDS & kwargs.keys() or (len(args) > 1 and not isinstance(args[1], str))
    return (_decorate_by_switches if is_old else _decorate_by_level)(optimizer, *args, **kwargs)


@overridable(level="O0", init_loss_scaling=1.0, use_dynamic_loss_scaling=False)
def _decorate_by_level(
    optimizer: Optimizer,
    amp_lists: AutoMixedPrecisionLists | None = None,
    level: str = "O1",
    dtype: str = "float16",
    master_weight: bool | None = None,
    master_grad: bool = False,
    init_loss_scaling: float = 2**16,
    incr_every_n_steps: int = 2000,
    decr_every_n_nan_or_inf: int = 1,
    incr_ratio: float = 2.0,
    decr_ratio: float = 0.5,
    use_dynamic_loss_scaling: bool | None = None,
    use_amp_guard: bool = False,
    use_promote: bool = False,
) -> OptimizerWithMixedPrecision:
    level, dtype = level.upper(), check_amp_dtype(dtype)
    if level not in ("O0", "OD", "O1", "O2"):
        raise ValueError("level should be O0, OD, O1 or O2.")
    if level == "OD":
        warn("If the Amp level is set to OD, the amp list will not be used.")
    if amp_lists is None or level == "OD":
        amp_lists = AutoMixedPrecisionLists(dtype=dtype)
    if master_weight is not False:
        optimizer._multi_precision = True
    dynamic = dtype == "float16" if use_dynamic_loss_scaling is None else use_dynamic_loss_scaling
    schedule = Schedule(incr_every_n_steps, decr_every_n_nan_or_inf, incr_ratio, decr_ratio)
    return OptimizerWithMixedPrecision(
        optimizer,
        amp_lists,
        level,
        dtype,
        init_loss_scaling,
        schedule if dynamic else None,
        use_amp_guard,
        master_grad,
        use_promote,
    )


@overridable(use_pure_fp16=False, init_loss_scaling=1.0, use_dynamic_loss_scaling=False)
def _decorate_by_switches(
    optimizer: Optimizer,
    amp_lists: AutoMixedPrecisionLists | None = None,
    init_loss_scaling: float = 2**15,
    incr_every_n_steps: int = 1000,
    decr_every_n_nan_or_inf: int = 2,
    incr_ratio: float = 2.0,
    decr_ratio: float = 0.8,
    use_dynamic_loss_scaling: bool = True,
    use_pure_fp16: bool = False,
    use_fp16_guard: bool | None = None,
    use_bf16: bool = False,
    use_promote: bool = False,
) -> OptimizerWithMixedPrecision:
    dtype = "bfloat16" if use_bf16 else "float16"
    schedule = Schedule(incr_every_n_steps, decr_every_n_nan_or_inf, incr_ratio, decr_ratio)
    return OptimizerWithMixedPrecision(
        optimizer,
        amp_lists or AutoMixedPrecisionLists(dtype=dtype),
        "O2" if use_pure_fp16 else "O1",
        dtype,
        init_loss_scaling,
        schedule if use_dynamic_loss_scaling else None,
        use_pure_fp16 if use_fp16_guard is None else use_fp16_guard,
        use_promote=use_promote,
    )
