"""Backward passes and hooks: the tape, in terms of tensors."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from simamp.arithmetic.formats import FLOAT32, HALVES, Array
from simamp.engine import tape
from simamp.engine.execute import execute
from simamp.framework.runtime import current_machine, grad_mode
from simamp.framework.tensor import Tensor, method
from simamp.ops.creation import Cast, Full, FullLike, filled

Tensors = Tensor | Sequence[Tensor]
#: The gradients that a backward pass starts from. None stands for ones.
Seeds = Tensor | Sequence[Tensor | None] | None
Item = TypeVar("Item")


def run_backward(tensors: Tensors, gradients: Seeds = None, retain_graph: bool = False) -> None:
    machine = current_machine()
    tape.backward(machine, _roots(tensors, gradients), retain_graph=retain_graph)
    hooks, machine.after_backward = machine.after_backward, []
    with machine.scope(phase="backward"), grad_mode(False):
        for hook in hooks:
            hook()


def partial_gradients(
    outputs: Tensors, inputs: Tensors, gradients: Seeds, retain_graph: bool
) -> list[Tensor | None]:
    """The gradient of each input, or None if the outputs do not depend on it."""
    wanted = _listed(inputs)
    edges = [tape.edge_to(x) for x in wanted]
    roots = _roots(outputs, gradients)
    reached = tape.backward(current_machine(), roots, retain_graph=retain_graph, targets=edges)
    pairs = zip(wanted, edges, strict=True)
    return [x._new_gradient(reached[edge]) if edge in reached else None for x, edge in pairs]


def _listed(tensors: Tensor | Iterable[Item]) -> Sequence[Tensor | Item]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _roots(tensors: Tensors, gradients: Seeds) -> list[tuple[tape.Edge, Array]]:
    machine, outputs = current_machine(), _listed(tensors)
    seeds = [None] * len(outputs) if gradients is None else _listed(gradients)
    roots = []
    with machine.scope(phase="backward"):
        for output, seed in zip(outputs, seeds, strict=True):
            if output._stop_gradient:
                continue
            shape, dtype = output._array.shape, output._array.dtype
            if seed is None and -1 in output.shape:
                (array,) = execute(machine, output._place, FullLike(1, dtype), (output._array,))
            elif seed is None:
                (array,) = execute(machine, output._place, Full(shape, dtype, 1), ())
            elif (seed.shape, seed.dtype) == (output.shape, output.dtype):
                array = seed._array
            else:
                raise ValueError(
                    f"(InvalidArgument) A {dtype} tensor of shape {list(shape)} cannot take a "
                    f"{seed._array.dtype} gradient of shape {list(seed.shape)}."
                )
            assert array is not None
            roots.append((tape.edge_to(output), array))
    return roots


def widen_gradients(parameters: Iterable[Tensor]) -> None:
    for parameter in parameters:
        gradient = parameter._grad
        if gradient is not None and gradient._array.dtype in HALVES:
            inputs = (gradient._array,)
            (wide,) = execute(
                current_machine(), gradient._place, Cast(FLOAT32), inputs, "master_grad"
            )
            assert wide is not None
            gradient._rebind(wide)


def with_gradients(parameters: Iterable[Tensor]) -> list[tuple[Tensor, Tensor]]:
    """Each parameter that has a gradient, and that gradient. A `main_grad` stands in for it."""
    pairs = ((p, getattr(p, "main_grad", None)) for p in parameters)
    chosen = ((p, p._grad if main is None else main) for p, main in pairs)
    return [(parameter, gradient) for parameter, gradient in chosen if gradient is not None]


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
        with grad_mode(False):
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
