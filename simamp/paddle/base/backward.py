"""Adding the backward pass to a program."""

from collections.abc import Iterable, Sequence

from simamp.framework.graph.builder import builder, gradients_between
from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor

__all__ = ["append_backward", "gradients"]


def gradients(
    targets: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    target_gradients: Tensor | Iterable[Tensor] | None = None,
    no_grad_set: object = None,
) -> list[Tensor | None]:
    refuse("static.gradients", no_grad_set=no_grad_set)
    return gradients_between(_listed(targets), _listed(inputs), _listed(target_gradients))


def append_backward(
    loss: Tensor,
    parameter_list: Sequence[Tensor | str] | None = None,
    no_grad_set: Iterable[Tensor | str] | None = None,
    callbacks: object = None,
    checkpoints: object = None,
    distop_context: object = None,
) -> list[tuple[Tensor, Tensor]]:
    refuse(
        "static.append_backward",
        callbacks=callbacks,
        checkpoints=checkpoints,
        distop_context=distop_context,
    )
    return builder().append_backward(loss, parameter_list or (), no_grad_set)


def _listed(tensors: Tensor | Iterable[Tensor] | None) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors or ())
