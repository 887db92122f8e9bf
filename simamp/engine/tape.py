"""The tape, and the backward walk over it in Paddle's order. It knows no op."""

import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from simamp.arithmetic.formats import Array, DType
from simamp.device import Arithmetic, Device
from simamp.engine.execute import execute
from simamp.engine.machine import Machine
from simamp.engine.op import Arrays, Checked, Gradient, Op, Shaped, Spec
from simamp.engine.tensor import BaseTensor

#: Sees a finished gradient, and returns the one to go on with.
Hook = Callable[[Array], Array]


class Edge(NamedTuple):
    """One output of a node."""

    node: "Node"
    slot: int = 0


class Node:
    """Turns the gradients of its outputs into those of its inputs."""

    #: Where each input's gradient goes.
    edges: tuple[Edge | None, ...] = ()
    slots = 1
    hooks: tuple[tuple[int, Hook], ...] = ()
    place: Device
    layer = ""

    def gradients(self, machine: Machine, dys: Arrays) -> Arrays:
        raise NotImplementedError

    def release(self) -> None:
        """Drop what only another backward pass would need."""


class OpNode(Node):
    def __init__(
        self,
        op: Op,
        edges: tuple[Edge | None, ...],
        saved: Arrays,
        slots: int,
        place: Device,
        layer: str,
    ) -> None:
        self.op, self.edges, self.slots, self.place, self.layer = op, edges, slots, place, layer
        #: The inputs, then the outputs.
        self.saved = saved
        first = saved[0]
        self.reverse = None if first is None else op.reverse(first)

    def gradients(self, machine: Machine, dys: Arrays) -> Arrays:
        if self.reverse is not None:
            return execute(machine, self.place, self.reverse, dys)
        if not self.saved:
            raise RuntimeError(
                f"(PermissionDenied) Trying to run backward through {self.op.label} a second time. "
                "Pass retain_graph=True to the first backward()."
            )
        wanted = tuple([edge is not None for edge in self.edges])
        gradient = Gradient(self.op, wanted, self.slots)
        return execute(machine, self.place, gradient, (*dys, *self.saved))

    def release(self) -> None:
        self.saved = ()


class Leaf(Node):
    def __init__(self, tensor: BaseTensor) -> None:
        self.tensor = weakref.ref(tensor)
        self.place = tensor._place

    def gradients(self, machine: Machine, dys: Arrays) -> Arrays:
        tensor, (dy,) = self.tensor(), dys
        if tensor is not None and dy is not None and not tensor._stop_gradient:
            keep_gradient(machine, tensor, dy)
        return ()


class Accumulate(Op):
    """One more contribution to a gradient, rounded to the dtype of the total."""

    name = "grad_add"
    c_ops_name = None
    counted = False
    checked = Checked.NEVER

    @property
    def kernel_name(self) -> None:
        return None

    def infer(self, total: Shaped, more: Shaped) -> Spec:
        return Spec(total.shape, total.dtype)

    def kernel_dtype(self, total: Shaped, more: Shaped) -> DType:
        return total.dtype

    def forward(self, on: Arithmetic, total: Array, more: Array) -> Array:
        return total + more


def edge_to(tensor: BaseTensor) -> Edge:
    if tensor._edge is None:
        tensor._edge = Edge(Leaf(tensor))
    return tensor._edge


def is_leaf(tensor: BaseTensor) -> bool:
    return tensor._edge is None or isinstance(tensor._edge.node, Leaf)


def keep_gradient(machine: Machine, tensor: BaseTensor, gradient: Array) -> None:
    if tensor._grad is None:
        tensor._grad = tensor._new_gradient(gradient)
    elif tensor._grad_is_cleared:
        tensor._grad._rebind(gradient)
    else:
        tensor._grad._write(_add(machine, tensor._place, tensor._grad._array, gradient))
    tensor._grad_is_cleared = False


def backward(
    machine: Machine,
    roots: Iterable[tuple[Edge, Array]],
    *,
    retain_graph: bool = False,
    targets: Sequence[Edge] | None = None,
) -> dict[Edge, Array]:
    """Add the roots' gradients to those of the leaves, or else return those of `targets`.

    The order decides bits, since each addition rounds. It is breadth first from the roots, with
    a node's inputs in slot order. A node waits for all its consumers, and a leaf jumps the queue.
    """
    pending: dict[Node, list[Array | None]] = {}
    reached: dict[Edge, Array] = {}

    def send(edge: Edge, gradient: Array) -> None:
        dys = pending.setdefault(edge.node, [None] * edge.node.slots)
        total = dys[edge.slot]
        dys[edge.slot] = (
            gradient if total is None else _add(machine, edge.node.place, total, gradient)
        )

    def visit(node: Node, dys: list[Array | None]) -> Arrays:
        for slot, hook in node.hooks:
            if (dy := dys[slot]) is not None:
                dys[slot] = hook(dy)
        if targets is not None:
            for edge in targets:
                if edge.node is node and (dy := dys[edge.slot]) is not None:
                    reached[edge] = dy
            if isinstance(node, Leaf):
                return ()
        return node.gradients(machine, tuple(dys))

    if targets is None:
        machine.using("the gradients of one machine")
    with machine.scope(phase="backward"):
        for edge, gradient in roots:
            send(edge, gradient)
        waiting = _count_consumers(pending)
        ready = deque(node for node in pending if not waiting[node])
        while ready:
            node = ready.popleft()
            machine.key = machine.key.within(layer=node.layer)
            gradients = iter(visit(node, pending.pop(node)) if node in pending else ())
            for target in node.edges:
                passed = next(gradients, None)
                if target is None:
                    continue
                if passed is not None:
                    send(target, passed)
                waiting[target.node] -= 1
                if not waiting[target.node]:
                    jumps = isinstance(target.node, Leaf)
                    (ready.appendleft if jumps else ready.append)(target.node)
            if not retain_graph:
                node.release()
    return reached


def _add(machine: Machine, place: Device, total: Array, more: Array) -> Array:
    (result,) = execute(machine, place, Accumulate(), (total, more))
    assert result is not None
    return result


def _count_consumers(starts: Iterable[Node]) -> Counter[Node]:
    consumers: Counter[Node] = Counter()
    unvisited = list(starts)
    seen = set(unvisited)
    while unvisited:
        for edge in unvisited.pop().edges:
            if edge is None:
                continue
            consumers[edge.node] += 1
            if edge.node not in seen:
                seen.add(edge.node)
                unvisited.append(edge.node)
    return consumers
