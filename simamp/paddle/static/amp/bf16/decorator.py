"""The optimizer wrapper of the bfloat16 rewrite. It scales no loss."""

from collections.abc import Iterable, Sequence

from simamp.framework.graph.builder import as_written
from simamp.framework.graph.program import Call, Program
from simamp.framework.graph.replay import Scope
from simamp.framework.optimizing import Pairs
from simamp.framework.places import Place
from simamp.framework.tensor import Tensor
from simamp.paddle.optimizer import Optimizer
from simamp.paddle.pir.core import default_main_program, program_guard
from simamp.paddle.static.amp.bf16 import amp_utils
from simamp.paddle.static.amp.bf16.amp_lists import AutoMixedPrecisionListsBF16

__all__ = ["OptimizerWithMixedPrecision", "decorate_bf16"]


class OptimizerWithMixedPrecision:
    def __init__(
        self,
        optimizer: Optimizer,
        amp_lists: AutoMixedPrecisionListsBF16 | None,
        use_pure_bf16: bool,
        use_bf16_guard: bool,
    ) -> None:
        self._optimizer, self._amp_lists = optimizer, amp_lists
        self._use_pure_bf16, self._use_bf16_guard = use_pure_bf16, use_bf16_guard
        self._train_program: Program | None = None
        self._to_bf16_var_names: set[str] = set()

    def backward(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Sequence[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
        callbacks: object = None,
    ) -> Pairs:
        program = self._train_program = default_main_program()
        if self._use_pure_bf16:
            rules = amp_utils.pure_rules(self._amp_lists, self._use_bf16_guard)
            self._to_bf16_var_names = amp_utils.declare_bf16(rules, program, startup_program)
            (loss,) = rules.apply(program, loss)
        else:
            (loss,) = amp_utils.mixed_rules(self._amp_lists).apply(program, loss)
        return self._optimizer.backward(
            loss.astype("float32"), startup_program, parameter_list, no_grad_set, callbacks
        )

    def apply_gradients(self, params_grads: Pairs) -> list[Call]:
        with as_written():
            return self._optimizer.apply_gradients(params_grads)

    def apply_optimize(
        self, loss: Tensor, startup_program: Program | None, params_grads: Pairs
    ) -> list[Call]:
        with program_guard(default_main_program(), startup_program):
            return self.apply_gradients(params_grads)

    def minimize(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Sequence[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[list[Call], Pairs]:
        pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_optimize(loss, startup_program, pairs), pairs

    def amp_init(
        self,
        place: Place | str,
        scope: Scope | None = None,
        test_program: Program | None = None,
        use_bf16_test: bool = False,
    ) -> None:
        assert self._train_program is not None, "Please call the minimize method first."
        amp_utils.cast_parameters_to_bf16(
            place, self._train_program, scope, self._to_bf16_var_names
        )
        if test_program is not None and self._use_pure_bf16:
            amp_utils.cast_model_to_bf16(test_program, None, self._amp_lists, self._use_bf16_guard)
        elif test_program is not None and use_bf16_test:
            amp_utils.rewrite_program_bf16(test_program, self._amp_lists)


def decorate_bf16(
    optimizer: Optimizer,
    amp_lists: AutoMixedPrecisionListsBF16 | None = None,
    use_pure_bf16: bool = False,
    use_bf16_guard: bool | None = None,
) -> OptimizerWithMixedPrecision:
    guard = use_pure_bf16 if use_bf16_guard is None else use_bf16_guard
    return OptimizerWithMixedPrecision(optimizer, amp_lists, use_pure_bf16, guard)
