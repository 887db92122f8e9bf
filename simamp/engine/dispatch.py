"""The one way in for an op on tensors: cast policies, execution, then the tape."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np

from simamp.arithmetic.formats import FLOATS, Array, DType
from simamp.device import Arithmetic, Device
from simamp.engine.execute import execute
from simamp.engine.machine import Machine, current_machine
from simamp.engine.op import Arrays, Op
from simamp.engine.tape import Edge, OpNode, edge_to, is_leaf
from simamp.engine.tensor import BaseTensor

T = TypeVar("T", bound=BaseTensor)


class Decision(NamedTuple):
    #: For each input, the dtype to cast it to, or None to leave it.
    dtypes: tuple[DType | None, ...]
    reason: str


#: Decides from the op, its inputs, its place and whether it is in place. It changes nothing.
Policy = Callable[[Machine, Op, Arrays, Device, bool], Decision | None]


class Dispatcher(Generic[T]):
    def __init__(
        self, tensor_type: type[T], policies: Sequence[Policy], cast_to: Callable[[DType], Op]
    ) -> None:
        self._tensor_type = tensor_type
        self._policies = policies
        self._cast_to = cast_to

    def __call__(self, op: Op, *inputs: T | None) -> T:
        """Run the op, and give its first output."""
        return self._dispatch(op, inputs, in_place=False)[0]

    def outputs(self, op: Op, *inputs: T | None, in_place: bool = False) -> list[T]:
        """Run the op, and give all its outputs. `in_place` only tells the policies so."""
        return self._dispatch(op, inputs, in_place=in_place)

    def verbatim(self, op: Op, place: Device, inputs: Sequence[T | None], reason: str) -> list[T]:
        """Run an op whose place and casts were settled when a program recorded it."""
        arrays = tuple([x if x is None else x._array for x in inputs])
        return self._run(current_machine(), place, op, inputs, arrays, reason)

    def in_place(self, op: Op, target: T, *others: T | None) -> T:
        """Run the op, and make `target`, its first input, hold the result."""
        if current_machine().grad_enabled and not target._stop_gradient and is_leaf(target):
            raise op.invalid(
                "Leaf Var that doesn't stop gradient can't use inplace strategy. "
                "Call it under paddle.no_grad()."
            )
        result = self._dispatch(op, (target, *others), in_place=True)[0]
        if op.is_view:
            target._rebind(result._array)
        else:
            target._write(result._array)
        if result._edge is not None:
            target._edge, target._stop_gradient = result._edge, False
        return target

    def update(self, op: Op, inputs: Sequence[T | None], targets: Sequence[T | None]) -> None:
        """Write the op's outputs into `targets`, with no cast and nothing on the tape."""
        machine = current_machine()
        arrays = tuple([x if x is None else x._array for x in inputs])
        outputs = execute(machine, _place_of(machine, inputs), op, arrays)
        for target, output in zip(targets, outputs, strict=True):
            if target is not None and output is not None:
                target._write(output)

    def _dispatch(self, op: Op, inputs: Sequence[T | None], *, in_place: bool) -> list[T]:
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
        return self._run(machine, place, op, inputs, arrays, reason)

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
    ) -> list[T]:
        outputs = execute(machine, place, op, arrays, reason)
        results = [x if x is None else self._tensor_type._of(x, place) for x in outputs]
        if op.is_view and machine.mode.shares_views:
            _share_storage(op, inputs[0], results[0])
        if machine.grad_enabled and (edges := _edges(op, inputs)):
            slots = len(results) if op.fans_out else 1
            node = OpNode(op, edges, (*arrays, *outputs), slots, place, machine.key.layer)
            for slot, result in enumerate(results[:slots]):
                if result is not None and result._array.dtype in FLOATS:
                    result._edge, result._stop_gradient = Edge(node, slot), False
        # Callers know which of their op's outputs are optional.
        return cast(list[T], results)


def _place_of(machine: Machine, inputs: Sequence[BaseTensor | None]) -> Device:
    """An op runs on the card if any input is there."""
    place = None
    for x in inputs:
        if x is not None:
            place = x._place
            if place.host is not None:
                break
    return place or machine.place


def _edges(op: Op, inputs: Sequence[BaseTensor | None]) -> tuple[Edge | None, ...]:
    """Where each input's gradient goes, or nothing if no input has one."""
    edges = [
        None if x is None or x._stop_gradient or x._array.dtype not in FLOATS else edge_to(x)
        for x in inputs[: op.differentiable]
    ]
    return (*edges, *[None] * (len(inputs) - len(edges))) if any(edges) else ()


def _share_storage(op: Op, source: BaseTensor | None, result: BaseTensor | None) -> None:
    assert source is not None
    assert result is not None
    viewed = result._array
    if not np.may_share_memory(source._array, viewed):
        return
    on = Arithmetic(source._place, viewed.dtype)

    def view(array: Array) -> Array:
        return op.forward(on, array)

    result._share(source, view)
    result._viewed = source._storage.array, viewed
