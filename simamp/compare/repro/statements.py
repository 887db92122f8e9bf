"""One op as lines of plain Paddle, which leave its outputs in the list `y`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from simamp.arithmetic.cuda.draws import CardStream
from simamp.compare.repro.entries import Route, find_call
from simamp.compare.repro.irregular import Current, Filled, Input
from simamp.device import Device
from simamp.engine.op import Arrays, Gradient, Op
from simamp.engine.tape import Accumulate
from simamp.errors import UnsupportedError
from simamp.ops import tensor_parallel
from simamp.ops.collectives import Collective
from simamp.ops.indexing import FLAG, TENSOR, SetValue, Subscript
from simamp.ops.sync_batch_norm import ChannelTotals, SyncBatchNorm

_ACROSS_RANKS = (
    Collective, ChannelTotals, SyncBatchNorm, tensor_parallel.Concat, tensor_parallel.CrossEntropy,
    tensor_parallel.Identity, tensor_parallel.Split, tensor_parallel.SumOverRanks,
)  # fmt: skip


def statements(
    op: Op,
    names: Sequence[str],
    inputs: Arrays,
    outputs: Arrays,
    device: Device,
    *,
    is_taped: bool = False,
) -> list[str]:
    """`names` are the variables that hold the inputs."""
    if isinstance(op, Gradient):
        return _gradient(op, names, inputs, device)
    if isinstance(op, _ACROSS_RANKS):
        raise UnsupportedError(f"{op.label} needs the other ranks, so it cannot run alone.")
    if isinstance(op, Accumulate):
        return [f"y = [({names[0]} + {names[1]}).astype({names[0]}.dtype)]"]
    if (subscript := getattr(op, "subscript", None)) is not None:
        if not isinstance(op, SetValue):
            return [f"y = [{names[0]}[{_key(subscript, names[1:])}]]"]
        return [f"y = [{names[0]}.clone()]", f"y[0][{_key(subscript, names[2:])}] = {names[1]}"]
    if (call := find_call(op, inputs, outputs, device)) is None:
        raise UnsupportedError(f"no call of paddle._C_ops was found that runs {op.label} alone.")
    lines = _seeding(op)
    if is_taped and isinstance(target := call.outputs[0], Input):  # No leaf may be written to.
        lines.append(f"written = {names[target.position]}.clone()")
        names = ["written" if i == target.position else name for i, name in enumerate(names)]
    arguments = ", ".join(_literal(value, names) for value in call.arguments)
    return [
        *lines,
        f"result = paddle.{call.entry}({arguments})",
        f"y = [{', '.join(_output(where, names) for where in call.outputs)}]",
    ]


def _gradient(op: Gradient, names: Sequence[str], inputs: Arrays, device: Device) -> list[str]:
    """Paddle runs a gradient kernel only from the tape, so the op itself runs first."""
    first, last = op.dy_count, op.dy_count + len(op.wanted)
    own = names[first:last]
    sources = [name if wanted else "None" for name, wanted in zip(own, op.wanted, strict=True)]
    forward = statements(op.of, own, inputs[first:last], inputs[last:], device, is_taped=True)
    if isinstance(op.of, Gradient):
        forward[-1] = f"{forward[-1].removesuffix(')')}, create_graph=True)"
    return [
        *(f"{name}.stop_gradient = False" for name in sources if name != "None"),
        *forward,
        f"y = gradients(y, [{', '.join(names[:first])}], [{', '.join(sources)}])",
    ]


def _seeding(op: Op) -> list[str]:
    """Brings the generator to where it stood, by draws of one number."""
    stream = getattr(op, "stream", None)
    if stream is None or stream.has_own_seed:
        return []
    steps, rest = divmod(stream.draw, 4 if isinstance(stream, CardStream) else 1)
    lines = [f"paddle.seed({stream.seed})"]
    # On a card, the first moves the offset by four and the second by one.
    for count, draw in (
        (steps, "paddle.rand([1])"),
        (rest, "paddle.nn.initializer.TruncatedNormal()(paddle.zeros([1]))"),
    ):
        lines += [f"for _ in range({count}):", f"    {draw}"] if count else []
    return lines


def _key(subscript: Subscript, indices: Sequence[str]) -> str:
    remaining = iter(indices)

    def spelt(item: object) -> str:
        if item == TENSOR:
            return next(remaining)
        if item == FLAG:
            return f"bool(len({next(remaining)}))"
        if isinstance(item, slice):
            bounds = ("" if x is None else str(x) for x in (item.start, item.stop, item.step))
            return ":".join(bounds).removesuffix(":")
        return "..." if item is ... else str(item)

    return ", ".join(map(spelt, subscript)) or "..."


def _literal(value: Any, names: Sequence[str]) -> str:
    if isinstance(value, Input):
        return names[value.position]
    if isinstance(value, Filled):
        return f"paddle.full({', '.join(_literal(item, names) for item in value)})"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_literal(item, names) for item in value)}]"
    if isinstance(value, np.dtype):
        return f"paddle.{value.name}"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return "paddle.to_tensor(0).place" if value is Current.PLACE else repr(value)


def _output(where: Route | Input | None, names: Sequence[str]) -> str:
    if where is None or isinstance(where, Input):
        return _literal(where, names)
    return f"part(result, {', '.join(map(str, where))})" if where else "result"
