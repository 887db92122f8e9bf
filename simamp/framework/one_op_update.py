"""The update of an optimizer that is one op, on the parameter and any master weight."""

from collections.abc import Callable
from typing import Any, ClassVar

from simamp.framework.graph.program import Program
from simamp.framework.optimizing import Group, Pair, keying_own_methods
from simamp.framework.runtime import warn
from simamp.framework.tensor import Tensor


@keying_own_methods
class OneOpUpdate:
    """Comes before `Optimizer` among the bases."""

    type: str
    #: What a group may set. Each is also an attribute, with an underscore in front.
    _group_settings: ClassVar[tuple[str, ...]] = ()
    #: How Paddle's warning about half precision names the dtypes and the optimizer.
    _warning_words = ("FP16/BF16", "Adam")

    # What `Optimizer` brings.
    _multi_precision: bool
    _default_dict: Group
    _already_create_accumulator: set[str]
    _is_dtype_fp16_or_bf16: Callable[..., bool]
    _create_master_weight: Callable[..., Tensor]
    _create_param_lr: Callable[..., Tensor]

    def _add_state(self, weight: Tensor) -> None:
        """Add the accumulators of one parameter or master weight."""

    def _run_update_op(self, param: Tensor, grad: Tensor, rate: Tensor) -> None:
        raise NotImplementedError

    def _current_settings(self) -> Group:
        return {name: getattr(self, f"_{name}") for name in self._group_settings}

    def _update_param_group(self, parameters: Group) -> Any:
        for name in self._group_settings:
            setattr(self, f"_{name}", parameters.get(name, self._default_dict[name]))
        return parameters["params"]

    def _ungrouped(self, given: Any) -> Any:
        return self._update_param_group(given) if isinstance(given, dict) else given

    def _wants_master(self, param: Tensor) -> bool:
        return self._multi_precision and self._is_dtype_fp16_or_bf16(param.dtype)

    def _create_accumulators(self, block: Program, parameters: list[Tensor] | Group) -> None:
        for param in self._ungrouped(parameters):
            if param.name in self._already_create_accumulator:
                continue
            if not self._multi_precision and self._is_dtype_fp16_or_bf16(param.dtype):
                dtypes, optimizer = self._warning_words
                warn(
                    f"Accumulating with {dtypes} in optimizer can lead to poor accuracy or slow "
                    f"convergence.Consider using multi_precision=True option of the {optimizer} "
                    "optimizer."
                )
            weight = self._create_master_weight(param) if self._wants_master(param) else param
            self._add_state(weight)
            self._already_create_accumulator.add(param.name)

    def _append_optimize_op(self, block: Program, param_and_grad: Pair | Group) -> None:
        param, grad = self._ungrouped(param_and_grad)
        self._run_update_op(param, grad, self._create_param_lr((param, grad)))
