"""Backward passes, and the methods of Tensor that concern its gradient."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from simamp.arithmetic.formats import Array
from simamp.engine import tape
from simamp.engine.execute import execute
from simamp.framework.lacking import refuse
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor, method
from simamp.ops.creation import Full, filled
from simamp.paddle.autograd.grad_mode import no_grad

Tensors = Tensor | Sequence[Tensor]


def backward(
    tensors: Tensors,
    grad_tensors: Any = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    refuse("autograd.backward", dump_backward_graph_path=dump_backward_graph_path)
    machine = current_machine()
    tape.backward(machine, _roots(tensors, grad_tensors), retain_graph=retain_graph)
    hooks, machine.after_backward = machine.after_backward, []
    with machine.scope(phase="backward"), no_grad():
        for hook in hooks:
            hook()


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Any = None,
    *,
    dump_backward_graph_path: str | None = None,
) -> list[Tensor | None]:
    refuse(
        "grad",
        create_graph=create_graph,
        only_inputs=not only_inputs,
        no_grad_vars=no_grad_vars,
        dump_backward_graph_path=dump_backward_graph_path,
    )
    wanted = _listed(inputs)
    edges = [tape.edge_to(x) for x in wanted]
    reached = tape.backward(
        current_machine(),
        _roots(outputs, grad_outputs),
        retain_graph=bool(retain_graph),
        targets=edges,
    )
    for position, edge in enumerate(edges):
        if edge not in reached and not allow_unused:
            raise ValueError(
                f"(InvalidArgument) The {position}-th input does not appear in the backward graph. "
                "Set allow_unused=True to get None for it."
            )
    pairs = zip(wanted, edges, strict=True)
    return [x._new_gradient(reached[edge]) if edge in reached else None for x, edge in pairs]


def _listed(tensors: Any) -> list[Any]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _roots(tensors: Tensors, gradients: Any) -> list[tuple[tape.Edge, Array]]:
    machine, outputs = current_machine(), _listed(tensors)
    seeds = [None] * len(outputs) if gradients is None else _listed(gradients)
    roots = []
    with machine.scope(phase="backward"):
        for output, seed in zip(outputs, seeds, strict=True):
            if output._stop_gradient:
                continue
            shape, dtype = output._array.shape, output._array.dtype
            if seed is None:
                (array,) = execute(machine, output._place, Full(shape, dtype, 1), ())
            elif (seed._array.shape, seed._array.dtype) == (shape, dtype):
                array = seed._array
            else:
                raise ValueError(
                    f"(InvalidArgument) A {dtype} tensor of shape {list(shape)} cannot take a "
                    f"{seed._array.dtype} gradient of shape {list(seed.shape)}."
                )
            assert array is not None
            roots.append((tape.edge_to(output), array))
    return roots


def _tensor_backward(
    self: Tensor,
    grad_tensor: Tensor | None = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    backward(self, grad_tensor, retain_graph, dump_backward_graph_path=dump_backward_graph_path)


setattr(Tensor, "backward", _tensor_backward)  # noqa: B010


class HookHandle:
    def __init__(self, tensor: Tensor, hook: tape.Hook) -> None:
        self._node, slot = tape.edge_to(tensor)
        self._entry = slot, hook
        self._node.hooks += (self._entry,)

    def remove(self) -> bool:
        before = self._node.hooks
        self._node.hooks = tuple(entry for entry in before if entry is not self._entry)
        return self._node.hooks != before


@method
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
    if self._stop_gradient:
        raise RuntimeError("Cannot register hook on a tensor that stop gradient.")
    place = self._place

    def on_array(gradient: Array) -> Array:
        given = Tensor._of(gradient, place)
        with no_grad():
            result = hook(given)
        return (given if result is None else result)._array

    return HookHandle(self, on_array)


@method
def retain_grads(self: Tensor) -> None:
    owner = weakref.ref(self)

    def keep(gradient: Array) -> Array:
        if (tensor := owner()) is not None:
            tape.keep_gradient(current_machine(), tensor, gradient)
        return gradient

    if not self.is_leaf:
        HookHandle(self, keep)


@method
def clear_gradient(self: Tensor, set_to_zero: bool = True, /) -> None:
    if not set_to_zero:
        self._grad = None
    elif self._grad is not None:
        self._grad._write(filled(self._grad._array.shape, 0, self._grad._array.dtype))
        self._grad_is_cleared = True


@method
def clear_grad(self: Tensor) -> None:
    clear_gradient(self)


@method
def gradient(self: Tensor) -> Array | None:
    return None if self._grad is None else self._grad.numpy()
