"""The backward pass from several tensors."""

from simamp.framework.gradients import Seeds, Tensors, run_backward
from simamp.framework.lacking import refuse

__all__ = ["backward"]


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    refuse("autograd.backward", dump_backward_graph_path=dump_backward_graph_path)
    run_backward(tensors, grad_tensors, retain_graph)
