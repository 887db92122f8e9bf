"""The tape, and the backward walk over it in Paddle's order. It knows no op."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from typing import NamedTuple
from weakref import ReferenceType

from simamp.arithmetic.formats import Array
from simamp.device import Device
from simamp.engine.execute import Arrays, execute
from simamp.engine.machine import Machine
from simamp.engine.op import Gradient, Op
from simamp.engine.tensor import BaseTensor


class Node:
    """One op call whose first output needs a gradient."""

    __slots__ = ("edges", "layer", "op", "place", "retainer", "saved")

    def __init__(
        self, op: Op, edges: "tuple[Edge | None, ...]", saved: Arrays, place: Device, layer: str
    ) -> None:
        self.op = op
        #: Where each input's gradient goes.
        self.edges = edges
        #: The inputs, then the outputs. None once a backward pass has released them.
        self.saved: Arrays | None = saved
        self.place = place
        self.layer = layer
        #: The output, if it wants to keep its gradient.
        self.retainer: ReferenceType[BaseTensor] | None = None

    def gradients(self, machine: Machine, dy: Array) -> Arrays:
        if self.saved is None:
            raise RuntimeError(
                f"(PermissionDenied) Trying to run backward through {self.op.name} a second time. "
                "Pass retain_graph=True to the first backward()."
            )
        first = self.saved[0]
        assert first is not None
        if reverse := self.op.reverse(first):
            return execute(machine, self.place, reverse, (dy,))
        wanted = tuple([edge is not None for edge in self.edges])
        return execute(machine, self.place, Gradient(self.op, wanted), (dy, *self.saved))


Edge = Node | BaseTensor


class Root(NamedTuple):
    tensor: BaseTensor
    gradient: Array


def edge_to(tensor: BaseTensor) -> Edge:
    return tensor._node or tensor


def backward(machine: Machine, roots: Iterable[Root], add: Op, *, retain_graph: bool) -> None:
    """Add the roots' gradients to those of the leaves.

    The order decides bits, since `add` rounds each time. It is breadth first from the roots, with
    a node's inputs in slot order. A node waits for all its consumers, and a leaf jumps the queue.
    """
    pending: dict[int, Array] = {}

    def total(before: Array | None, gradient: Array, place: Device) -> Array:
        if before is None:
            return gradient
        (result,) = execute(machine, place, add, (before, gradient))
        assert result is not None
        return result

    def keep(tensor: BaseTensor, gradient: Array) -> None:
        if tensor._grad is None:
            tensor._grad = tensor._gradient_of(gradient)
        else:
            tensor._grad._write(total(tensor._grad._array, gradient, tensor._place))

    starts: dict[int, Edge] = {}
    for tensor, gradient in roots:
        edge = edge_to(tensor)
        starts[id(edge)] = edge
        pending[id(edge)] = total(pending.get(id(edge)), gradient, tensor._place)
    waiting = _count_consumers(starts.values())
    ready = deque(edge for edge in starts.values() if not waiting[id(edge)])

    while ready:
        edge = ready.popleft()
        dy = pending.pop(id(edge))
        if not isinstance(edge, Node):
            if not edge._stop_gradient:
                keep(edge, dy)
            continue
        with machine.scope(layer=edge.layer):
            if edge.retainer and (retainer := edge.retainer()) is not None:
                keep(retainer, dy)
            for target, gradient in zip(edge.edges, edge.gradients(machine, dy), strict=False):
                if target is None or gradient is None:
                    continue
                pending[id(target)] = total(pending.get(id(target)), gradient, edge.place)
                waiting[id(target)] -= 1
                if not waiting[id(target)]:
                    (ready.append if isinstance(target, Node) else ready.appendleft)(target)
        if not retain_graph:
            edge.saved = None

    hooks, machine.after_backward = machine.after_backward, []
    for hook in hooks:
        hook()


def _count_consumers(starts: Iterable[Edge]) -> Counter[int]:
    """By identity, as tensors compare elementwise."""
    consumers: Counter[int] = Counter()
    unvisited = [edge for edge in starts if isinstance(edge, Node)]
    seen = set(unvisited)
    while unvisited:
        for edge in unvisited.pop().edges:
            if edge is None:
                continue
            consumers[id(edge)] += 1
            if isinstance(edge, Node) and edge not in seen:
                seen.add(edge)
                unvisited.append(edge)
    return consumers
