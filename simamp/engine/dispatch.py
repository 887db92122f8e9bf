"""The one way in for an op on tensors: cast policies, execution, then the tape."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np

from simamp.arithmetic.formats import FLOATS, Array, DType
from simamp.device import Arithmetic, Device
from simamp.engine.execute import execute
from simamp.engine.keeping import GradientFacts, Keeper, Reads
from simamp.engine.machine import Machine, current_machine
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Arrays, Op
from simamp.engine.tape import Edge, Flow, Flows, Node, OpNode, Pass, edge_to, is_leaf
from simamp.engine.tensor import BaseTensor

T = TypeVar("T", bound=BaseTensor)

LEAF_IN_PLACE = "Leaf Var that doesn't stop gradient can't use inplace strategy."


class Decision(NamedTuple):
    #: For each input, the dtype to cast it to, or None to leave it.
    dtypes: tuple[DType | None, ...]
    reason: str


#: Decides from the op, its inputs, its place and whether it is in place. It changes nothing.
Policy = Callable[[Machine, Op, Arrays, Device, bool], Decision | None]


class Dispatcher(Generic[T]):
    def __init__(
        self,
        tensor_type: type[T],
        policies: Sequence[Policy],
        cast_to: Callable[[DType], Op],
        facts_of: Callable[[Op], GradientFacts],
    ) -> None:
        self._tensor_type = tensor_type
        self._policies = policies
        self._cast_to = cast_to
        self._facts_of = facts_of

    def __call__(self, op: Op, *inputs: T | None) -> T:
        """Run the op, and give its first output."""
        return self._dispatch(op, inputs)[0]

    def outputs(self, op: Op, *inputs: T | None, in_place: bool = False) -> list[T]:
        """Run the op, and give all its outputs. `in_place` only tells the policies so."""
        return self._dispatch(op, inputs, in_place=in_place)

    def verbatim(self, op: Op, place: Device, inputs: Sequence[T | None], reason: str) -> list[T]:
        """Run an op whose place and casts were settled when a program recorded it."""
        arrays = tuple([x if x is None else x._array for x in inputs])
        return self._run(current_machine(), place, op, inputs, arrays, reason)

    def in_place(self, op: Op, target: T, *others: T | None) -> T:
        """Run the op, and make `target`, its first input, hold the result."""
        return self.into(target, op, target, *others)

    def into(self, target: T, op: Op, *inputs: T | None) -> T:
        """Run the op in place, where `target` may be any of its inputs."""
        machine = current_machine()
        is_taped = _may_overwrite(machine, op, target)
        result = self._dispatch(op, inputs, in_place=True, target=target)[0]
        version = target._storage.version = target._storage.version + 1
        if not op.is_view:
            target._write(result._array)
        elif result._storage is target._storage:
            target._share(result)
        else:
            target._rebind(result._array)
        target._storage.version = version
        if result._edge is not None and is_taped:
            target._edge, target._stop_gradient = result._edge, False
            if isinstance(node := result._edge.node, OpNode):
                self._keep_outputs(machine, node, [target])
        return target

    def refill(self, target: T, values: T) -> T:
        """Give `target` values that owe nothing to its old ones, whose gradient is then zero."""
        machine = current_machine()
        if machine.grad_enabled and machine.mode.shares_views and not target._stop_gradient:
            if is_leaf(target):
                paddle_rejects(ValueError(f"(InvalidArgument) {LEAF_IN_PLACE}"))
            else:
                target._edge = Edge(_Refilled(target, machine.key.layer))
        target._write(values._array)
        target._storage.version += 1
        return target

    def update(self, op: Op, inputs: Sequence[T | None], targets: Sequence[T | None]) -> None:
        """Write the op's outputs into `targets`, with no cast and nothing on the tape."""
        machine = current_machine()
        arrays = tuple([x if x is None else x._array for x in inputs])
        outputs = execute(machine, _place_of(machine, inputs), op, arrays)
        for target, output in zip(targets, outputs, strict=True):
            if target is not None and output is not None:
                target._write(output)

    def _dispatch(
        self, op: Op, inputs: Sequence[T | None], *, in_place: bool = False, target: T | None = None
    ) -> list[T]:
        machine = current_machine()
        place = _place_of(machine, inputs)
        arrays = tuple([x if x is None else x._array for x in inputs])
        reason = ""
        for policy in self._policies:
            decision = policy(machine, op, arrays, place, in_place)
            if decision is None:
                continue
            reason = decision.reason
            if any(dtype is not None for dtype in decision.dtypes):
                inputs = [
                    x
                    if x is None or dtype is None
                    else self._insert_cast(machine, x, dtype, op, reason)
                    for x, dtype in zip(inputs, decision.dtypes, strict=True)
                ]
                arrays = tuple([x if x is None else x._array for x in inputs])
        return self._run(machine, place, op, inputs, arrays, reason, target)

    def _insert_cast(self, machine: Machine, x: T, dtype: DType, user: Op, reason: str) -> T:
        reason = f"for {user.label}: {reason}"
        return self._run(machine, x._place, self._cast_to(dtype), (x,), (x._array,), reason)[0]

    def _run(
        self,
        machine: Machine,
        place: Device,
        op: Op,
        inputs: Sequence[T | None],
        arrays: Arrays,
        reason: str,
        target: T | None = None,
    ) -> list[T]:
        outputs = execute(machine, place, op, arrays, reason)
        results = [x if x is None else self._tensor_type._of(x, place) for x in outputs]
        if op.is_view and machine.mode.shares_views:
            for slot, result in enumerate(results):
                _share_storage(machine, op, inputs[0], result, slot)
        if machine.grad_enabled and (edges := _edges(machine, op, inputs)):
            slots = len(results) if op.fans_out else 1
            node = OpNode(op, edges, (*arrays, *outputs), slots, place, machine.key.layer)
            _attach(machine, node, results)
            self._keep_inputs(machine, node, inputs, target)
            self._keep_outputs(machine, node, results if target is None else [None, *results[1:]])
        # Callers know which of their op's outputs are optional.
        return cast(list[T], results)

    def _keep_inputs(
        self, machine: Machine, node: OpNode, inputs: Sequence[T | None], target: T | None
    ) -> None:
        facts = self._facts_of(node.op)
        node.has_second, node.is_linear = facts.has_second, not facts.reads or node.op.is_linear
        if not machine.mode.shares_views or node.reverse is not None:
            return
        # Paddle copies the input that an in-place op is about to overwrite.
        copied = next((index for index, x in enumerate(inputs) if x is target), None)
        keep = machine.thread_state(Keeper).keep
        node.recalls = [
            (index, keep(x if facts.takes_strides else _contiguous(x)))
            for index, x in enumerate(inputs)
            if x is not None
            and index != copied
            and index not in facts.spared_inputs
            and (Reads.INPUTS in facts.reads or x._array.dtype not in FLOATS)
        ]

    def _keep_outputs(self, machine: Machine, node: OpNode, outputs: Sequence[T | None]) -> None:
        if not machine.mode.shares_views:
            return
        facts = self._facts_of(node.op)
        for slot, y in enumerate(outputs):
            is_read = slot in facts.later_outputs if slot else Reads.OUTPUT in facts.reads
            if is_read and y is not None:
                recall = machine.thread_state(Keeper).keep(y)
                node.recalls = [*node.recalls, (len(node.edges) + slot, recall)]


class _Refilled(Node):
    def __init__(self, tensor: BaseTensor, layer: str) -> None:
        self.edges, self.place, self.layer = (tensor._edge,), tensor._place, layer

    def name(self) -> str:
        return "FillGradNode"

    def gradients(self, walk: Pass, dys: Flows, wanted: tuple[bool, ...]) -> Flows:
        return [dy and Flow(np.zeros(dy.array.shape, dy.array.dtype)) for dy in dys]


def _contiguous(x: T) -> T:
    """Itself, or what stands for a copy: a tensor that no later write reaches."""
    return x if x._view is None or x._array.flags.c_contiguous else x._of(x._array, x._place)


def _may_overwrite(machine: Machine, op: Op, target: BaseTensor) -> bool:
    """Whether the write goes on the tape. The first release let hooks and gradients go by."""
    if not machine.grad_enabled or target._stop_gradient or not is_leaf(target):
        return True
    error = op.invalid(f"{LEAF_IN_PLACE} Call it under paddle.no_grad().")
    if not target._is_gradient and machine.key.phase != "backward":
        raise error
    paddle_rejects(error)
    return False


def _place_of(machine: Machine, inputs: Sequence[BaseTensor | None]) -> Device:
    """An op runs on the card if any input is there."""
    place = None
    for x in inputs:
        if x is None:
            continue
        if not isinstance(x, BaseTensor):
            raise ValueError(f"(InvalidArgument) An input must be Tensor, but got {type(x)}.")
        if place is None or place.host is None:
            place = x._place
    return place or machine.place


def _tapes_integers(machine: Machine) -> bool:
    """Paddle's tape does not look at dtypes, so a gradient passes through a cast to integers."""
    return machine.device.paddle.composition.version >= 2 and not machine.mode.is_static


def _edges(
    machine: Machine, op: Op, inputs: Sequence[BaseTensor | None]
) -> tuple[Edge | None, ...]:
    """Where each input's gradient goes, or nothing if no input has one."""
    edges = [
        None
        if x is None
        or x._stop_gradient
        or not (x._array.dtype in FLOATS or _passes(machine, op, x))
        else edge_to(x)
        for x in inputs[: op.differentiable]
    ]
    return (*edges, *[None] * (len(inputs) - len(edges))) if any(edges) else ()


def _passes(machine: Machine, op: Op, x: BaseTensor) -> bool:
    """Of the gradients in integers, only those that are forward ops are modelled."""
    return _tapes_integers(machine) and op.reverse(x._array) is not None


def _attach(machine: Machine, node: OpNode, results: Sequence[BaseTensor | None]) -> None:
    has_gradient = node.reverse is not None or type(node.op).backward is not Op.backward
    for slot, result in enumerate(results):
        if result is None:
            continue
        if result._array.dtype in FLOATS:
            if slot < node.slots:
                result._edge, result._stop_gradient = Edge(node, slot), False
        elif has_gradient and _tapes_integers(machine):
            # Indices need a gradient too, by their flag, but none comes of them.
            edge = Edge(node, slot) if slot < node.slots else Edge(_Indices(node))
            result._edge, result._stop_gradient = edge, False


class _Indices(Node):
    def __init__(self, source: OpNode) -> None:
        self._name, self.place, self.layer = source.name(), source.place, source.layer

    def name(self) -> str:
        return self._name

    def gradients(self, walk: Pass, dys: Flows, wanted: tuple[bool, ...]) -> Flows:
        return ()


def _share_storage(
    machine: Machine, op: Op, source: BaseTensor | None, result: BaseTensor | None, slot: int
) -> None:
    assert source is not None
    assert result is not None
    viewed = result._array
    if op.is_strided and not machine.has_strided_views:
        result._rebind(np.array(viewed, order="C"))
        return
    if not np.may_share_memory(source._array, viewed):
        result._storage.share_version(source._storage)  # As in Paddle, though it is a copy.
        return
    on = Arithmetic(source._place, viewed.dtype)

    def view(array: Array) -> Array:
        return op.forward(on, array)[slot] if op.fans_out else op.forward(on, array)

    result._share(source, view)
    result._viewed = source._storage.array, viewed
