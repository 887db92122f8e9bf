"""The old IR's AMP: rewriting a finished forward program by lists of ops."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from simamp.arithmetic.formats import BFLOAT16, FLOAT32, HALVES, DType
from simamp.framework.amp_lists import FP16_BLACK_LIST
from simamp.framework.arguments import as_dtype
from simamp.framework.graph.builder import builder, gradient_flows, retype
from simamp.framework.graph.control_flow import branch, loop, trace_block
from simamp.framework.graph.program import (
    Call,
    ControlFlow,
    If,
    Operand,
    Program,
    Store,
    Symbol,
    as_array,
    symbol_of,
)
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor, run
from simamp.ops.creation import Cast

_CASTABLE = HALVES | {FLOAT32}
#: The dtype that each op so far was given.
_Chosen = dict[Call | None, DType]


class Rules:
    """Says in which dtype each op runs."""

    dtype: DType

    def dtype_for(self, call: Call, floats: list[DType], chosen: _Chosen) -> DType | None:
        """`floats` are the dtypes of the inputs that decide. None leaves the op as it is."""
        raise NotImplementedError

    def apply(self, program: Program, *losses: Tensor) -> list[Tensor]:
        """Record the program again, with casts. Give the new losses, from which to go backward."""
        flows = gradient_flows(losses, within=program)
        for call in program.calls:
            call.flows = tuple(edge is not None for edge in flows.get(call, ()))
        rewriter = _Rewriter(self, program.awaits_casts, dict(program.parameters), {})
        for name, symbol in program.feeds.items():
            if symbol.dtype == self.dtype:  # It may have been declared so only now.
                rewriter.tensors[name] = Tensor._of(as_array(symbol), current_machine().place)
        steps, program.steps = program.steps, []
        with builder().adding_to(program):
            rewriter.add(steps)
        return [rewriter.tensor_for(loss._array) for loss in losses]


class _Rewriter:
    """Records one block again."""

    def __init__(
        self, rules: Rules, drops_promotions: bool, tensors: dict[str, Tensor], chosen: _Chosen
    ) -> None:
        self._rules, self.tensors, self._chosen = rules, tensors, chosen
        #: Type promotion saw dtypes that were not the final ones.
        self._drops_promotions = drops_promotions
        self._casts: dict[tuple[int, DType, bool], Tensor] = {}

    def tensor_for(self, x: Operand) -> Tensor:
        known = self.tensors.get(x.name) if isinstance(x, Symbol) else None
        return Tensor._of(as_array(x), current_machine().place) if known is None else known

    def add(self, steps: Sequence[Call | Store]) -> None:
        for step in steps:
            if isinstance(step, Store):
                stored = self.tensor_for(step.value)._array
                builder().block.steps.append(step._replace(value=stored))
            elif self._drops_promotions and _is_promotion(step):
                (x,), (name,) = step.inputs, step.output_arg_names
                assert x is not None
                self.tensors[name] = self.tensor_for(x)
            else:
                with current_machine().scope(phase=step.key.phase, layer=step.key.layer):
                    results = self._again(step)
                for old, new in zip(step.outputs, results, strict=True):
                    if old is not None and new is not None and (symbol := symbol_of(new)):
                        symbol.name, self.tensors[old.name] = old.name, new

    def _again(self, call: Call) -> list[Tensor]:
        inputs = [x if x is None else self.tensor_for(x) for x in call.inputs]
        inputs = [
            x if x is None or (call.flows and call.flows[index]) else x.detach()
            for index, x in enumerate(inputs)
        ]
        if isinstance(call.op, ControlFlow):
            return self._control(call.op, [x for x in inputs if x is not None])
        count = call.op.old_ir_amp_inputs
        floats = [x._array.dtype for x in inputs[:count] if x is not None]
        floats = [dtype for dtype in floats if dtype in _CASTABLE]
        dtype = self._rules.dtype_for(call, floats, self._chosen) if floats else None
        forced = current_machine().device.amp_overrides
        if dtype is not None and (not forced.enable or forced.keeps_in_float32(call.key.layer)):
            dtype = FLOAT32
        if dtype is not None:
            self._chosen[call] = dtype
            count = None if dtype == FLOAT32 else count
            inputs[:count] = [x if x is None else self._converted(x, dtype) for x in inputs[:count]]
        return run.outputs(call.op, *inputs)

    def _converted(self, x: Tensor, dtype: DType) -> Tensor:
        if x._array.dtype not in _CASTABLE or x._array.dtype == dtype:
            return x
        key = id(x._array), dtype, x.stop_gradient
        if key not in self._casts:
            self._casts[key] = run(Cast(dtype), x)
        return self._casts[key]

    def _control(self, op: ControlFlow, inputs: list[Tensor]) -> list[Tensor]:
        """What goes into and comes out of a block keeps the dtype that it had."""
        if isinstance(op, If):
            sides = (trace_block(functools.partial(self._block, block, [])) for block in op.blocks)
            return branch(inputs[0], *sides)
        (body,) = op.blocks
        start = [as_dtype(x, old.dtype) for old, x in zip(body.arguments, inputs[1:], strict=False)]
        return loop(inputs[0], functools.partial(self._block, body), start)

    def _block(self, block: Program, arguments: list[Tensor]) -> list[Tensor]:
        given = {old.name: x for old, x in zip(block.arguments, arguments, strict=True)}
        inner = _Rewriter(self._rules, self._drops_promotions, self.tensors | given, self._chosen)
        inner.add(block.steps)
        return [as_dtype(inner.tensor_for(x), x.dtype) for x in block.results]


def _is_promotion(call: Call) -> bool:
    return isinstance(call.op, Cast) and "type promotion" in call.reason


def _never_cast_down(call: Call) -> Sequence[object]:
    """The inputs that stay float32 while the op runs in half precision, such as a norm's scale."""
    count = call.op.old_ir_amp_inputs
    return call.inputs[count:] if count else ()


def _touches(call: Call, names: set[str] | None) -> bool:
    return not (names or set()).isdisjoint((*call.input_arg_names, *call.output_arg_names))


def _chosen_before(call: Call, chosen: _Chosen) -> list[DType]:
    made = (x.producer for x in call.inputs if isinstance(x, Symbol))
    return [chosen[producer] for producer in made if producer in chosen]


class OpLists(Protocol):
    white_list: set[str]
    black_list: set[str]
    gray_list: set[str]
    unsupported_list: set[str]
    black_varnames: set[str] | None


@dataclass
class Rewrite(Rules):
    """The rules of `static.amp.decorate`."""

    lists: OpLists
    level: str
    dtype: DType
    use_guard: bool
    use_promote: bool

    def cast_parameters(self, program: Program) -> None:
        """Declare the parameters half, except those that an op needs in float32."""
        kept = {
            getattr(x, "name", None)
            for block in program.nested
            for call in block.calls
            if not call.blocks() and call.type not in self._black
            for x in (call.inputs if self._is_confined(call) else _never_cast_down(call))
        }
        for name, parameter in program.parameters.items():
            if name not in kept and parameter._array.dtype == FLOAT32:
                retype(parameter, self.dtype)

    def dtype_for(self, call: Call, floats: list[DType], chosen: _Chosen) -> DType:
        if (
            self._is_confined(call)
            or call.type in self._black
            or _touches(call, self.lists.black_varnames)
        ):
            return FLOAT32
        if call.type in self.lists.white_list:
            return self.dtype
        if self.level == "OD":
            return FLOAT32
        if self.use_promote:
            return FLOAT32 if FLOAT32 in floats else self.dtype
        if self.level == "O2":
            return self.dtype
        if call.type not in self.lists.gray_list:
            return FLOAT32
        # A gray op follows the last of its inputs that another op made.
        before = _chosen_before(call, chosen)
        return before[-1] if before else self.dtype

    @property
    def _black(self) -> set[str]:
        return (
            self.lists.black_list - FP16_BLACK_LIST if self.level == "O2" else self.lists.black_list
        )

    def _is_confined(self, call: Call) -> bool:
        outside_guard = self.level == "O2" and self.use_guard and not call.guarded
        return call.type in self.lists.unsupported_list or outside_guard


class Bf16Lists(Protocol):
    bf16_list: set[str]
    fp32_list: set[str]
    gray_list: set[str]
    unsupported_list: set[str]
    fp32_varnames: set[str] | None


@dataclass
class MixedBf16(Rules):
    """The rules of `static.amp.bf16.rewrite_program_bf16`."""

    lists: Bf16Lists
    dtype = BFLOAT16

    def dtype_for(self, call: Call, floats: list[DType], chosen: _Chosen) -> DType | None:
        if _touches(call, self.lists.fp32_varnames) or call.type in self.lists.fp32_list:
            return FLOAT32
        if call.type in self.lists.bf16_list:
            return self.dtype
        before = _chosen_before(call, chosen)
        if call.type not in self.lists.gray_list or FLOAT32 in before:
            return FLOAT32
        return self.dtype if before else None


@dataclass
class PureBf16(Rules):
    """The rules of `static.amp.bf16.cast_model_to_bf16`."""

    lists: Bf16Lists
    use_guard: bool
    dtype = BFLOAT16

    def dtype_for(self, call: Call, floats: list[DType], chosen: _Chosen) -> DType:
        return FLOAT32 if self._is_confined(call) else self.dtype

    def cast_inputs(self, program: Program) -> set[str]:
        """Declare half each parameter and each feed that a half-precision op takes."""
        names = {
            x.name
            for block in program.nested
            for call in block.calls
            if not call.blocks() and not self._is_confined(call)
            for x in call.inputs[: call.op.old_ir_amp_inputs or None]
            if isinstance(x, Symbol) and x.dtype == FLOAT32
        }
        for name in names & program.parameters.keys():
            retype(program.parameters[name], self.dtype)
        for name in names & program.feeds.keys():
            program.feeds[name] = replace(program.feeds[name], dtype=self.dtype)
        return names & (program.parameters.keys() | program.feeds.keys())

    def _is_confined(self, call: Call) -> bool:
        return call.type in self.lists.unsupported_list or (self.use_guard and not call.guarded)
