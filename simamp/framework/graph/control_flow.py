"""Building branches and loops, each as one op that holds blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from simamp.arithmetic.formats import FLOATS
from simamp.engine.dimension import dynamic
from simamp.engine.op import Shaped, Spec
from simamp.engine.tape import Edge, Node
from simamp.framework.graph.builder import OpenBlock, builder_in_force, gradient_flows
from simamp.framework.graph.program import If, Operand, Program, Symbol, While, as_array, symbol_of
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor, run

Tensors = list[Tensor]


@dataclass
class TracedBlock:
    """A block whose Python code has run. Until it is sealed, it can be given more ops."""

    block: OpenBlock
    results: Tensors
    #: What the block left in each tensor of the enclosing ones that it wrote to.
    written: dict[Tensor, Tensor]

    def convert(self, change: Callable[[int, Tensor], Tensor]) -> None:
        with builder_in_force().inside(self.block):
            self.results = [change(index, x) for index, x in enumerate(self.results)]

    def seal(self, arguments: Sequence[Tensor], results: Tensors) -> dict[str, Tensor]:
        """Give what it takes from the enclosing blocks, by name."""
        block = self.block.program
        block.arguments = tuple(cast(Symbol, x._array) for x in arguments)
        block.results = tuple(x._array for x in results)
        flows = gradient_flows(results, within=block)
        uses: list[tuple[Operand | None, Edge | None]] = [
            (x._array, None if x.stop_gradient else x._edge) for x in results
        ]
        for call in block.calls:
            edges = flows.get(call, [None] * len(call.inputs))
            call.flows = tuple(edge is not None for edge in edges)
            uses += zip(call.inputs, edges, strict=True)
        own = {x.name for x in block.defined}
        captured: dict[str, Tensor] = {}
        for x, edge in uses:
            if isinstance(x, Symbol) and x.name not in own and (edge or x.name not in captured):
                captured[x.name] = _holding(x, edge)
        return captured


def trace_block(function: Callable[[], Tensors], arguments: Sequence[Tensor] = ()) -> TracedBlock:
    """Record a block, and undo its writes to the tensors of the enclosing ones."""
    current = builder_in_force()
    block = OpenBlock(Program(arguments=tuple(cast(Symbol, x._array) for x in arguments)))
    with current.inside(block):
        results = [_as_it_is(x) for x in function()]
    written = {x: _as_it_is(x) for x in block.before}
    for x, before in block.before.items():
        x._storage.array, x._edge = before._array, before._edge
        x._stop_gradient = before._stop_gradient
    return TracedBlock(block, results, written)


def branch(condition: Tensor, *sides: TracedBlock) -> Tensors:
    """The first side's results if the condition holds, and else the second's."""
    written = list(dict.fromkeys(x for side in sides for x in side.written))
    results = [[*side.results, *(side.written.get(x, x) for x in written)] for side in sides]
    captured: dict[str, Tensor] = {}
    for side, given in zip(sides, results, strict=True):
        for name, x in side.seal((), given).items():
            if name not in captured or not x.stop_gradient:
                captured[name] = x
    specs = tuple(_either("cond", a._array, b._array) for a, b in zip(*results, strict=True))
    op = If(tuple(side.block.program for side in sides), specs)
    return _delivered(run.outputs(op, condition, *captured.values()), written)


def loop(condition: Tensor, body: Callable[[Tensors], Tensors], start: Tensors) -> Tensors:
    """`body` gives the next condition, and then the variables anew."""
    arguments = [_argument(x) for x in start]
    traced = trace_block(lambda: body([_as_it_is(x) for x in arguments]), arguments)
    written = list(traced.written)
    if not all(map(symbol_of, written)):
        lacks("writing, in a while_loop, to a constant from outside. Make it a loop variable")
    # What it writes to is a loop variable too, which hides the outer one of its name.
    results = [*traced.results, *traced.written.values()]
    captured = traced.seal([*arguments, *written], results)
    start = [*start, *written]
    specs = tuple(
        _either("while_loop", a._array, b._array) for a, b in zip(start, results[1:], strict=True)
    )
    op = While((traced.block.program,), specs)
    return _delivered(run.outputs(op, condition, *start, *captured.values()), written)


def _delivered(outputs: Tensors, written: Tensors) -> Tensors:
    """Put the last outputs into the tensors that the blocks wrote to, and give the others."""
    count = len(outputs) - len(written)
    for x, output in zip(written, outputs[count:], strict=True):
        x._write(output._array)
        x._edge, x._stop_gradient = output._edge, output._stop_gradient
    return outputs[:count]


def _argument(like: Tensor) -> Tensor:
    """It may need a gradient in a later round, even if its first value needs none."""
    symbol = builder_in_force().new_symbol(Spec(like._array.shape, like._array.dtype))
    return _holding(symbol, Edge(Node()) if symbol.dtype in FLOATS else None)


def _as_it_is(x: Tensor) -> Tensor:
    return builder_in_force().snapshot(x)


def _holding(value: Operand, edge: Edge | None) -> Tensor:
    tensor = Tensor._of(as_array(value), current_machine().place)
    tensor._edge, tensor._stop_gradient = edge, edge is None
    return tensor


def _either(function: str, a: Shaped, b: Shaped) -> Spec:
    if a.dtype != b.dtype or len(a.shape) != len(b.shape):
        raise ValueError(
            f"(InvalidArgument) {function}: a result cannot be {a.dtype} of shape "
            f"{list(a.shape)} one way, and {b.dtype} of shape {list(b.shape)} the other."
        )
    sizes = zip(a.shape, b.shape, strict=True)
    return Spec(tuple(m if m == n else dynamic() for m, n in sizes), a.dtype)
