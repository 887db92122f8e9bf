"""Putting a function whose gradient the user writes on the tape."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from simamp.arithmetic.formats import FLOATS, Array
from simamp.engine.dimension import is_dynamic
from simamp.engine.execute import execute
from simamp.engine.machine import Machine, current_machine
from simamp.engine.op import Arrays
from simamp.engine.tape import Edge, Node, edge_to
from simamp.framework.runtime import grad_mode
from simamp.framework.tensor import Tensor
from simamp.ops.creation import FullLike, filled


class Function(Protocol):
    """A subclass of `PyLayer`. Both methods take the context first."""

    def forward(self, *args: Any, **kwargs: Any) -> Any: ...

    def backward(self, *args: Any, **kwargs: Any) -> Any: ...


class Context(Protocol):
    non_differentiable: tuple[Tensor, ...]
    materialize_grads: bool


def apply(
    layer: Function, context: Context, args: Sequence[object], kwargs: Mapping[str, object]
) -> Any:
    """Run `layer.forward`, so that the backward pass will run `layer.backward`."""
    inputs = _tensors([*args, *kwargs.values()])
    edges = tuple(None if x._stop_gradient else edge_to(x) for x in inputs)
    with grad_mode(False):
        result = layer.forward(context, *args, **kwargs)
    if not current_machine().grad_enabled or not any(edges):
        return result
    # Detached, so that an input handed back as it came keeps its own place on the tape.
    many = isinstance(result, tuple | list)
    results = [x.detach() if isinstance(x, Tensor) else x for x in (result if many else [result])]
    node = _UserNode(layer, context, edges, _tensors(results))
    originals = _tensors(result if many else [result])
    for slot, (output, original) in enumerate(zip(_tensors(results), originals, strict=True)):
        if output._array.dtype in FLOATS and not any(
            x is original for x in context.non_differentiable
        ):
            output._edge, output._stop_gradient = Edge(node, slot), False
    return type(result)(results) if many else results[0]


class _UserNode(Node):
    def __init__(
        self,
        layer: Function,
        context: Context,
        edges: tuple[Edge | None, ...],
        outputs: list[Tensor],
    ) -> None:
        self._backward, self._context, self.edges = layer.backward, context, edges
        self._outputs = [x._array for x in outputs]
        self.slots, self.place, self.layer = (
            len(outputs),
            outputs[0]._place,
            current_machine().key.layer,
        )

    def gradients(self, machine: Machine, dys: Arrays) -> Arrays:
        given = [
            self._zeros_like(machine, y) if dy is None and self._context.materialize_grads else dy
            for dy, y in zip(dys, self._outputs, strict=True)
        ]
        with grad_mode(False):
            result = self._backward(
                self._context, *(x if x is None else Tensor._of(x, self.place) for x in given)
            )
        gradients = list(result) if isinstance(result, tuple | list) else [result]
        if len(gradients) != len(self.edges):
            raise ValueError(
                f"(InvalidArgument) The number of outputs of `PyLayer.backward` should be "
                f"{len(self.edges)}, but received {len(gradients)}."
            )
        return tuple(x if x is None else x._array for x in gradients)

    def _zeros_like(self, machine: Machine, y: Array) -> Array | None:
        if any(map(is_dynamic, y.shape)):
            return execute(machine, self.place, FullLike(0, y.dtype), (y,))[0]
        return filled(y.shape, 0, y.dtype)


def _tensors(values: Iterable[object]) -> list[Tensor]:
    nested = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [item for items in nested for item in items if isinstance(item, Tensor)]
