"""The tape, and the backward walk over it in Paddle's order. It knows no op."""

import weakref
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from simamp.arithmetic.formats import Array, DType
from simamp.device import Arithmetic, Device
from simamp.engine.execute import execute
from simamp.engine.keeping import Recall
from simamp.engine.machine import Machine
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Arrays, Checked, Gradient, Op, Saved, Shaped, Spec
from simamp.engine.tensor import BaseTensor
from simamp.strictness import is_strict


class Edge(NamedTuple):
    """One output of a node."""

    node: "Node"
    slot: int = 0


class Flow(NamedTuple):
    """A gradient on its way. In a pass that is itself taped, it has a place on the tape."""

    array: Array
    edge: Edge | None = None


Flows = Sequence[Flow | None]
#: Sees a finished gradient, and returns the one to go on with. None is one that was used up.
Hook = Callable[["Pass", Flow | None], Flow | None]


class _Released(SystemError, RuntimeError):
    """Paddle raises the first of these, and the first release of simamp raised the second."""


def second_time(node: "Node") -> SystemError:
    return SystemError(
        f"(Fatal) The TensorWrappers of {node.name()} do not exist, since backward runs through it "
        "a second time. Pass retain_graph=True to the first backward()."
    )


class Node:
    """Turns the gradients of its outputs into those of its inputs."""

    #: Where each input's gradient goes.
    edges: tuple[Edge | None, ...] = ()
    slots = 1
    hooks: tuple[tuple[int, Hook], ...] = ()
    place: Device
    layer = ""
    is_released = False

    def name(self) -> str:
        raise NotImplementedError

    @property
    def next_functions(self) -> "list[Node | None]":
        return [edge and edge.node for edge in self.edges]

    def gradients(self, walk: "Pass", dys: Flows, wanted: tuple[bool, ...]) -> Flows:
        raise NotImplementedError

    def release(self) -> None:
        """Drop what only another backward pass would need."""
        self.is_released = True


class OpNode(Node):
    #: By position in `saved`, for the tensors that may change before the gradient reads them.
    recalls: Sequence[tuple[int, Recall]] = ()
    #: The gradient does not depend on the inputs' values.
    is_linear = False
    #: Paddle can put the gradient on the tape.
    has_second = True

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

    def name(self) -> str:
        return f"{self.op.names.phi.title().replace('_', '')}GradNode"

    def gradients(self, walk: "Pass", dys: Flows, wanted: tuple[bool, ...]) -> Flows:
        if self.is_released:
            if self.reverse is None:
                raise second_time(self) if is_strict() else _Released(*second_time(self).args)
            paddle_rejects(second_time(self))
        if self.reverse is not None:
            return walk.run(self.reverse, self.place, dys)
        if walk.is_taped and not self.has_second:
            problem = f"The Op {self.op.names.phi}_grad doesn't have any grad op."
            paddle_rejects(RuntimeError(f"(Unavailable) {problem}"))
        saved = list(self.saved)
        for index, recall in self.recalls:
            if (array := saved[index]) is not None:
                saved[index] = recall(array)
        # The outputs get no edges, since a gradient's own gradient works them out anew.
        edges = () if self.is_linear else self.edges
        kept = [
            x if x is None else Flow(x, edges[index] if index < len(edges) else None)
            for index, x in enumerate(saved)
        ]
        recalls = [(len(dys) + index, recall) for index, recall in self.recalls]
        return walk.run(Gradient(self.op, wanted, self.slots), self.place, (*dys, *kept), recalls)

    def release(self) -> None:
        self.is_released, self.saved, self.recalls = True, (), ()


class Leaf(Node):
    #: Called each time that a pass gets here, even if a hook or a PyLayer has kept the gradient.
    watchers: tuple[Callable[[], object], ...] = ()

    def __init__(self, tensor: BaseTensor) -> None:
        self.tensor: Callable[[], BaseTensor | None] = weakref.ref(tensor)
        self.place = tensor._place

    def name(self) -> str:
        return "GradNodeAccumulation"

    def gradients(self, walk: "Pass", dys: Flows, wanted: tuple[bool, ...]) -> Flows:
        tensor, (dy,) = self.tensor(), dys
        if tensor is None:
            return ()
        if dy is not None:
            total = tensor._grad
            if total is None or tensor._grad_is_cleared or not total._is_initialized():
                tensor._grad = tensor._new_gradient(dy.array)
            else:
                total._write(walk.add(tensor._place, Flow(total._array), dy).array)
            tensor._grad_is_cleared = False
        for watcher in self.watchers:
            watcher()
        return ()

    def release(self) -> None:
        pass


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

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        return dy, dy


def edge_to(tensor: BaseTensor) -> Edge:
    if tensor._edge is None:
        tensor._edge = Edge(Leaf(tensor))
    return tensor._edge


def is_leaf(tensor: BaseTensor) -> bool:
    return tensor._edge is None or isinstance(tensor._edge.node, Leaf)


class Pass:
    """One walk back from some roots.

    The order decides bits, since each addition rounds. It is breadth first from the roots, with
    a node's inputs in slot order. A node waits for all its consumers, and a leaf jumps the queue.
    """

    def __init__(self, machine: Machine, *, is_taped: bool = False) -> None:
        self.machine, self.is_taped = machine, is_taped
        #: The gradients to hand back. Without any, they are added to those of the leaves.
        self.targets: Collection[Edge] | None = None
        #: A gradient of the wrong shape goes on, as in Paddle. This is told if an op then fails.
        self.misfit: str | None = None
        self._pending: dict[Node, list[Flow | None]] = {}
        self._reached: dict[Edge, Flow] = {}

    def into_leaves(self, roots: Iterable[tuple[Edge, Flow]], *, retain_graph: bool) -> None:
        self.machine.using("the gradients of one machine")
        self._walk(roots, lambda edge: True, releases=not retain_graph)

    def towards(
        self,
        targets: Collection[Edge],
        roots: Sequence[tuple[Edge, Flow]],
        blocked: Collection[Edge] = (),
    ) -> dict[Edge, Flow]:
        """The gradients of `targets`, by the paths that avoid `blocked`. Nothing is released."""
        self.targets = set(targets)
        needed = _leading_to({edge.node for edge in targets}, (edge.node for edge, _ in roots))
        # The goldens of the first composition show the gradients of all that the roots depend on.
        prunes = self.is_taped or self.machine.device.paddle.composition.version >= 2

        def follows(edge: Edge) -> bool:
            is_spared = prunes or edge.node.is_released
            return edge not in blocked and (edge.node in needed or not is_spared)

        self._walk([root for root in roots if follows(root[0])], follows, releases=False)
        return self._reached

    def run(
        self, op: Op, place: Device, inputs: Flows, recalls: Sequence[tuple[int, Recall]] = ()
    ) -> Flows:
        arrays = tuple([x and x.array for x in inputs])
        try:
            outputs = execute(self.machine, place, op, arrays)
        except ValueError as error:
            if self.misfit is None:
                raise
            raise ValueError(f"(InvalidArgument) {self.misfit} Then {op.label} failed.") from error
        if not self.is_taped or not any(edges := tuple([x and x.edge for x in inputs])):
            return [y if y is None else Flow(y) for y in outputs]
        node = OpNode(op, edges, (*arrays, *outputs), len(outputs), place, self.machine.key.layer)
        node.recalls = recalls
        return [y if y is None else Flow(y, Edge(node, slot)) for slot, y in enumerate(outputs)]

    def add(self, place: Device, total: Flow, more: Flow) -> Flow:
        (result,) = self.run(Accumulate(), place, (total, more))
        assert result is not None
        return result

    def _walk(
        self,
        roots: Iterable[tuple[Edge, Flow]],
        follows: Callable[[Edge], bool],
        *,
        releases: bool,
    ) -> None:
        machine = self.machine
        with machine.scope(phase="backward"):
            for edge, gradient in roots:
                self._send(edge, gradient)
            waiting = Counter(edge.node for _, edge in _edges_from(self._pending, follows))
            ready = deque(node for node in self._pending if not waiting[node])
            while ready:
                node = ready.popleft()
                machine.key = machine.key.within(layer=node.layer)
                onward = [edge if edge and follows(edge) else None for edge in node.edges]
                gradients = iter(self._visit(node, tuple(map(bool, onward))))
                for target in onward:
                    passed = next(gradients, None)
                    if target is None:
                        continue
                    if passed is not None:
                        self._check_room(target, follows)
                        self._send(target, passed)
                    waiting[target.node] -= 1
                    if not waiting[target.node]:
                        jumps = isinstance(target.node, Leaf)
                        (ready.appendleft if jumps else ready.append)(target.node)
                if releases:
                    node.release()

    def _check_room(self, edge: Edge, follows: Callable[[Edge], bool]) -> None:
        """Where `paddle.grad` ends, Paddle puts a node that has room for only one gradient."""
        if not edge.slot or self.targets is None:
            return
        if not any(onward and follows(onward) for onward in edge.node.edges):
            problem = f"paddle.grad cannot end at {edge.node.name()}, which has several outputs."
            paddle_rejects(SystemError(f"(Fatal) Invalid rank for GradTensorHolder: {problem}"))

    def _send(self, edge: Edge, gradient: Flow) -> None:
        dys = self._pending.setdefault(edge.node, [None] * edge.node.slots)
        total = dys[edge.slot]
        dys[edge.slot] = gradient if total is None else self.add(edge.node.place, total, gradient)

    def _visit(self, node: Node, wanted: tuple[bool, ...]) -> Flows:
        if (dys := self._pending.pop(node, None)) is None:
            if not isinstance(node, Leaf) or self.targets is not None:
                return ()
            dys = [None]
        for slot, hook in node.hooks:
            dys[slot] = hook(self, dys[slot])
        if node.edges and not any(dys):
            return ()
        if self.targets is not None:
            for slot, dy in enumerate(dys):
                if dy is not None and Edge(node, slot) in self.targets:
                    self._reached[Edge(node, slot)] = dy
            if not any(wanted):
                return ()
        return node.gradients(self, dys, wanted)


def _edges_from(
    starts: Iterable[Node], follows: Callable[[Edge], bool] = lambda edge: True
) -> Iterable[tuple[Node, Edge]]:
    """Each edge that can be reached, with the node that it leaves."""
    unvisited = list(dict.fromkeys(starts))
    seen = set(unvisited)
    while unvisited:
        node = unvisited.pop()
        for edge in node.edges:
            if edge is not None and follows(edge):
                yield node, edge
                if edge.node not in seen:
                    seen.add(edge.node)
                    unvisited.append(edge.node)


def _leading_to(ends: set[Node], starts: Iterable[Node]) -> set[Node]:
    """The ends, and the nodes on the way to them."""
    consumers: dict[Node, list[Node]] = {}
    for node, edge in _edges_from(starts):
        consumers.setdefault(edge.node, []).append(node)
    found, unvisited = set(ends), list(ends)
    while unvisited:
        fresh = set(consumers.get(unvisited.pop(), ())) - found
        found |= fresh
        unvisited += fresh
    return found
