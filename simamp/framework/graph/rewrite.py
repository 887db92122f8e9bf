"""The old IR's AMP: rewriting a finished forward program by the white, black and gray lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, cast

from simamp.arithmetic.formats import FLOAT32, HALVES, DType
from simamp.engine.tape import Leaf, Node, OpNode
from simamp.framework.amp_lists import FP16_BLACK_LIST
from simamp.framework.graph.builder import builder, retype
from simamp.framework.graph.program import Call, Program, Store, Symbol, Value, as_array, symbol_of
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor, run
from simamp.ops.creation import Cast

_CASTABLE = HALVES | {FLOAT32}


class OpLists(Protocol):
    white_list: set[str]
    black_list: set[str]
    gray_list: set[str]
    unsupported_list: set[str]
    black_varnames: set[str] | None


@dataclass
class Rewrite:
    lists: OpLists
    level: str
    dtype: DType
    use_guard: bool
    use_promote: bool

    def cast_parameters(self, program: Program) -> None:
        """Declare the parameters half, except those that an op needs in float32."""
        kept = {
            getattr(x, "name", None)
            for call in program.ops
            if call.type not in self._black
            for x in (call.inputs if self._is_confined(call) else _never_cast_down(call))
        }
        for name, parameter in program.parameters.items():
            if name not in kept and parameter._array.dtype == FLOAT32:
                retype(parameter, self.dtype)

    def apply(self, program: Program, *losses: Tensor) -> list[Tensor]:
        """Record the program again, with casts. Give the new losses, from which to go backward."""
        machine, flows = current_machine(), _gradient_flows(losses)
        tensors: dict[str, Tensor] = dict(program.parameters)
        casts: dict[tuple[int, DType, bool], Tensor] = {}
        chosen: dict[Call | None, DType] = {}

        def tensor_for(x: Value) -> Tensor:
            known = tensors.get(x.name) if isinstance(x, Symbol) else None
            return Tensor._of(as_array(x), machine.place) if known is None else known

        def converted(x: Tensor, dtype: DType) -> Tensor:
            if x._array.dtype not in _CASTABLE or x._array.dtype == dtype:
                return x
            key = id(x._array), dtype, x.stop_gradient
            if key not in casts:
                casts[key] = run(Cast(dtype), x)
            return casts[key]

        steps, program.steps = program.steps, []
        with builder().adding_to(program):
            for step in steps:
                if isinstance(step, Store):
                    program.steps.append(step._replace(value=tensor_for(step.value)._array))
                    continue
                inputs = [x if x is None else tensor_for(x) for x in step.inputs]
                inputs = [
                    x if x is None or (step in flows and flows[step][index]) else x.detach()
                    for index, x in enumerate(inputs)
                ]
                with machine.scope(phase=step.key.phase, layer=step.key.layer):
                    if (dtype := self._dtype_for(step, inputs, chosen)) is not None:
                        chosen[step] = dtype
                        count = None if dtype == FLOAT32 else step.op.old_ir_amp_inputs
                        inputs[:count] = [
                            x if x is None else converted(x, dtype) for x in inputs[:count]
                        ]
                    results = run.outputs(step.op, *inputs)
                for old, new in zip(step.outputs, results, strict=True):
                    if old is not None and (symbol := symbol_of(new)):
                        symbol.name, tensors[old.name] = old.name, new
        return [tensor_for(loss._array) for loss in losses]

    @property
    def _black(self) -> set[str]:
        return (
            self.lists.black_list - FP16_BLACK_LIST if self.level == "O2" else self.lists.black_list
        )

    def _is_confined(self, call: Call) -> bool:
        outside_guard = self.level == "O2" and self.use_guard and not call.guarded
        return call.type in self.lists.unsupported_list or outside_guard

    def _dtype_for(
        self, call: Call, inputs: list[Tensor | None], chosen: dict[Call | None, DType]
    ) -> DType | None:
        floats = [
            x
            for x in inputs[: call.op.old_ir_amp_inputs]
            if x is not None and x._array.dtype in _CASTABLE
        ]
        if not floats:
            return None
        names = {getattr(x, "name", None) for x in (*call.inputs, *call.outputs)}
        if (
            self._is_confined(call)
            or call.type in self._black
            or names & (self.lists.black_varnames or set())
        ):
            return FLOAT32
        if call.type in self.lists.white_list:
            return self.dtype
        if self.level == "OD":
            return FLOAT32
        if self.use_promote:
            return FLOAT32 if any(x._array.dtype == FLOAT32 for x in floats) else self.dtype
        if self.level == "O2":
            return self.dtype
        if call.type not in self.lists.gray_list:
            return FLOAT32
        # A gray op follows the last of its inputs that another op made.
        before = [
            chosen[x.producer]
            for x in call.inputs
            if isinstance(x, Symbol) and x.producer in chosen
        ]
        return before[-1] if before else self.dtype


def _never_cast_down(call: Call) -> Sequence[object]:
    """The inputs that stay float32 while the op runs in half precision, such as a norm's scale."""
    count = call.op.old_ir_amp_inputs
    return call.inputs[count:] if count else ()


def _gradient_flows(losses: Sequence[Tensor]) -> dict[Call, list[bool]]:
    """For each op that a loss depends on, which of its inputs take a gradient."""
    flows: dict[Call, list[bool]] = {}
    unvisited: list[Node] = [loss._edge.node for loss in losses if loss._edge is not None]
    while unvisited:
        node = unvisited.pop()
        if isinstance(node, Leaf):
            continue
        if not isinstance(node, OpNode):
            lacks("PyLayer in a program that is rewritten for AMP")
        call = cast(Symbol, node.saved[len(node.edges)]).producer
        if call is not None and call not in flows:
            flows[call] = [edge is not None for edge in node.edges]
            unvisited += [edge.node for edge in node.edges if edge is not None]
    return flows
