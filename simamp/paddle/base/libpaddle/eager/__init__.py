"""The compiled half of eager mode: its tensor, and work on many gradients at once."""

from collections.abc import Callable, Iterable

from simamp.arithmetic.formats import BFLOAT16, FLOAT16, FLOAT32
from simamp.framework.dtypes import DataType
from simamp.framework.gradients import (
    Tensors,
    register_saved_tensors_hooks,
    reset_saved_tensors_hooks,
)
from simamp.framework.gradients import run_backward as _run_backward
from simamp.framework.gradients import widen_gradients as set_master_grads
from simamp.framework.lacking import refuse
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor

__all__ = [
    "Tensor", "_add_backward_final_hook", "get_all_grads", "get_grads_lists", "get_grads_types",
    "register_saved_tensors_hooks", "reset_saved_tensors_hooks", "run_backward", "set_master_grads",
]  # fmt: skip


def get_all_grads(parameters: Iterable[Tensor]) -> list[Tensor | None]:
    return [None if p._stop_gradient else p._grad for p in parameters]


def get_grads_types(parameters: Iterable[Tensor]) -> list[DataType]:
    return [gradient.dtype for gradient in get_all_grads(parameters) if gradient is not None]


def get_grads_lists(parameters: Iterable[Tensor]) -> list[list[Tensor]]:
    """The float16, the bfloat16 and the float32 gradients."""
    gradients = [p._grad for p in parameters if p._grad is not None]
    return [
        [gradient for gradient in gradients if gradient._array.dtype == dtype]
        for dtype in (FLOAT16, BFLOAT16, FLOAT32)
    ]


def run_backward(
    tensors: Tensors, gradients: Tensors | None, retain_graph: bool, dump_path: str | None = None
) -> None:
    refuse("autograd.backward", dump_backward_graph_path=dump_path)
    _run_backward(tensors, gradients or None, retain_graph)


def _add_backward_final_hook(hook: Callable[[], None]) -> None:
    current_machine().after_backward.append(hook)
