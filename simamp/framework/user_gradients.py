"""Putting a function whose gradient the user writes on the tape."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from simamp.arithmetic.formats import FLOATS, Array
from simamp.engine.dimension import is_dynamic
from simamp.engine.dispatch import LEAF_IN_PLACE
from simamp.engine.machine import current_machine
from simamp.engine.tape import Edge, Flow, Flows, Node, Pass, edge_to, second_time
from simamp.framework.gradients import calling_back, flow_of, tensor_of
from simamp.framework.layers import inside, running_layers
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.runtime import composition, grad_mode
from simamp.framework.tensor import Tensor
from simamp.ops.creation import FullLike, filled


class Function(Protocol):
    """A subclass of `PyLayer`. Both methods take the context first."""

    def forward(self, *args: Any, **kwargs: Any) -> Any: ...

    def backward(self, *args: Any, **kwargs: Any) -> Any: ...


class Context(Protocol):
    non_differentiable: tuple[Tensor, ...]
    not_inplace_tensors: tuple[Tensor, ...]
    materialize_grads: bool


#: For each argument or result that holds tensors: how many if it is a list, and None if it is one.
Layout = list[int | None]


def apply(
    layer: Function, context: Context, args: Sequence[object], kwargs: Mapping[str, object]
) -> Any:
    """Run `layer.forward`, so that the backward pass will run `layer.backward`."""
    inputs, taken = _tensors([*args, *kwargs.values()])
    edges = tuple(None if x._stop_gradient else edge_to(x) for x in inputs)
    shapes = [list(x.shape) for x in inputs]
    with grad_mode(False):
        result = layer.forward(context, *args, **kwargs)
    outputs, given = _tensors(result if isinstance(result, tuple | list) else [result])
    is_taped = current_machine().grad_enabled and any(edges)
    if not outputs:
        problem = "(InvalidArgument) At least one output of `PyLayer.forward` is a `Tensor`."
        if is_taped:
            raise ValueError(problem)
        paddle_rejects(ValueError(problem))
    if not is_taped:
        return result
    node = _UserNode(layer, context, edges, shapes, taken, outputs, given)
    placed: list[Tensor] = []
    for slot, output in enumerate(outputs):
        own = output if _can_take_history(output, inputs, context) else output.detach()
        placed.append(own.detach() if _is_among(own, placed) else own)
        if own._array.dtype in FLOATS and not _is_among(output, context.non_differentiable):
            placed[-1]._edge, placed[-1]._stop_gradient = Edge(node, slot), False
    return _replaced(result, iter(placed))


def _can_take_history(output: Tensor, inputs: Sequence[Tensor], context: Context) -> bool:
    """An input that is handed back counts as changed in place, unless it is marked otherwise."""
    if not _is_among(output, inputs):
        return output._stop_gradient
    if _is_among(output, (*context.not_inplace_tensors, *context.non_differentiable)):
        return False
    if output.is_leaf and not output._stop_gradient:
        paddle_rejects(ValueError(f"(InvalidArgument) {LEAF_IN_PLACE}"))
        return False
    output._storage.version += 1
    return True


class _UserNode(Node):
    def __init__(
        self,
        layer: Function,
        context: Context,
        edges: tuple[Edge | None, ...],
        shapes: list[list[int]],
        taken: Layout,
        outputs: list[Tensor],
        given: Layout,
    ) -> None:
        self._function, self._context, self.edges = layer, context, edges
        self._taken, self._given, self._outputs = taken, given, [x._array for x in outputs]
        self._shapes, self.slots, self.place = shapes, len(outputs), outputs[0]._place
        self.layer = current_machine().key.layer
        #: A layer that the backward method calls, as recompute's does, keeps its path.
        self._callers = running_layers() if composition() >= 2 else ()

    def name(self) -> str:
        return f"GradNodePyLayer_{getattr(self._function, '__name__', '')}"

    def gradients(self, walk: Pass, dys: Flows, wanted: tuple[bool, ...]) -> Flows:
        if self.is_released:
            paddle_rejects(second_time(self))
        flows = [
            self._zeros_like(walk, y) if dy is None and self._context.materialize_grads else dy
            for dy, y in zip(dys, self._outputs, strict=True)
        ]
        flat = (x and tensor_of(x, self.place, stop_gradient=x.edge is None) for x in flows)
        given = [next(flat) if n is None else [next(flat) for _ in range(n)] for n in self._given]
        with calling_back(), grad_mode(walk.is_taped), inside(self._callers):
            result = self._function.backward(self._context, *given)
        gradients = self._one_for_each_input(result)
        for x, shape, edge in zip(gradients, self._shapes, self.edges, strict=False):
            if x is not None and edge is not None and list(x.shape) != shape:
                walk.misfit = (
                    f"{self.name()}'s backward function gave a gradient of shape {list(x.shape)} "
                    f"for an input of shape {shape}."
                )
        return [x if x is None else flow_of(x, is_taped=walk.is_taped) for x in gradients]

    def _one_for_each_input(self, result: object) -> list[Tensor | None]:
        items: list[Any] = list(result) if isinstance(result, tuple) else [result]
        if isinstance(result, list) and self._taken[0] is None:
            paddle_rejects(self._invalid("can return only Tensor or None for a Tensor, not a list"))
            items = result
        gradients = [x for item in items for x in (item if _is_list(item) else [item])]
        if len(items) > len(self._taken) or len(gradients) > len(self.edges):
            error = ValueError(
                f"(InvalidArgument) The number of outputs of `PyLayer.backward` should be "
                f"{len(self._taken)}, but received {len(items)}."
            )
            if len(gradients) != len(self.edges):
                raise error
            paddle_rejects(error)
        else:  # One None stands for a whole list.
            pairs = zip(items, self._taken, strict=False)
            gradients = [x for item, n in pairs for x in _spread(item, n)]
        for position, edge in enumerate(self.edges):
            if position >= len(gradients):
                if edge is not None:
                    raise self._invalid(f"should not return empty at {position} position")
            elif not isinstance(gradient := gradients[position], Tensor | None):
                raise self._invalid(
                    f"can return only Tensor or None, not {type(gradient).__name__}"
                )
            elif edge is None and gradient is not None and not any(self._taken):
                paddle_rejects(self._invalid(f"should return None at {position} position"))
        return gradients

    def _invalid(self, problem: str) -> ValueError:
        return ValueError(f"(InvalidArgument) {self.name()}'s backward function {problem}.")

    def _zeros_like(self, walk: Pass, y: Array) -> Flow | None:
        if any(map(is_dynamic, y.shape)):
            return walk.run(FullLike(0, y.dtype), self.place, (Flow(y),))[0]
        return Flow(filled(y.shape, 0, y.dtype))


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def _spread(item: Any, count: int | None) -> Sequence[Any]:
    if count is None:
        return [item]
    return item if _is_list(item) else [item, *[None] * (count - 1)]


def _is_among(tensor: Tensor, others: Iterable[object]) -> bool:
    return any(tensor is other for other in others)


def _tensors(values: Iterable[Any]) -> tuple[list[Tensor], Layout]:
    tensors: list[Tensor] = []
    layout: Layout = []
    for value in values:
        if found := [x for x in (value if _is_list(value) else [value]) if isinstance(x, Tensor)]:
            tensors += found
            layout.append(len(found) if _is_list(value) else None)
    return tensors, layout


def _replaced(value: Any, tensors: Any, depth: int = 2) -> Any:
    """`value`, with the next of `tensors` wherever `_tensors` found one."""
    if isinstance(value, Tensor):
        return next(tensors)
    if not depth or not _is_list(value):
        return value
    items = [_replaced(item, tensors, depth - 1) for item in value]
    return getattr(type(value), "_make", type(value))(items)
