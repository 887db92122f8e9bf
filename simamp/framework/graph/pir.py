"""What PIR's executor runs for a program's ops, which is what its statistics count."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from math import prod

from simamp.arithmetic.formats import BY_NAME, INT64, DType
from simamp.engine.dimension import declared
from simamp.engine.keeping import Reads
from simamp.engine.op import Gradient, Op, Shaped
from simamp.framework.gradient_facts import facts_of
from simamp.framework.graph.facts import facts
from simamp.framework.graph.program import Call, Operand, Program, Symbol, is_pir
from simamp.framework.runtime import runtime
from simamp.ops.creation import Full, FullLike


class _Attribute(Op):
    """PIR passes some attributes as operands, and makes each with an op of its own."""

    kind: str

    @property
    def pir_name(self) -> str:
        return "full_int_array" if self.kind == "ints" else Full.phi_name

    def kernel_dtype(self) -> DType:
        return INT64 if self.kind == "ints" else BY_NAME[self.kind]


def _attributes(call: Call) -> list[Op]:
    """An op that serves as a gradient shares them with its forward op."""
    op = call.op
    has_own = isinstance(op, FullLike) or not (isinstance(op, Full) or call.key.phase == "backward")
    kinds = facts().attribute_operands.get(op.pir_name, "") if has_own else ""
    return [_Attribute(kind) for kind in kinds.split()]


def ops_since(block: Program, start: int) -> list[Call]:
    """The ops from a step on. In PIR those that make their attributes are among them."""
    listed = []
    for call in block.steps[start:]:
        if isinstance(call, Call):
            attributes = _attributes(call) if is_pir() else ()
            listed += [*(Call(call.key, call.place, op, ()) for op in attributes), call]
    return listed


class Counter:
    """Adds a program's ops to the statistics, under the names that PIR runs them by."""

    def __init__(self, program: Program, kept: Collection[str]) -> None:
        """`kept` names the values that are wanted afterwards."""
        state = runtime()
        self._statistics = state.statistics
        reuses_memory = state.flags["FLAGS_pir_apply_inplace_pass"]
        self._in_place = set(_overwriting(program, kept)) if reuses_memory else set()

    def count(self, call: Call, inputs: Sequence[Shaped | None]) -> None:
        if isinstance(call.op, Gradient):
            return
        for op in _attributes(call):
            self._statistics.count(f"pd_op.{op.pir_name}", op.kernel_dtype())
        name = call.name() + "_" * (call in self._in_place)
        self._statistics.count(name, call.op.kernel_dtype(*inputs))

    def count_fetch(self, value: Shaped) -> None:
        self._statistics.count("pd_op.fetch", value.dtype)


@contextmanager
def counting() -> Iterator[bool]:
    """Give whether a `Counter` is to count the ops inside. Eager statistics then leave them out."""
    state = runtime()
    counts = bool(state.flags["FLAGS_low_precision_op_list"]) and is_pir()
    outer, state.statistics.is_paused = state.statistics.is_paused, counts
    try:
        yield counts
    finally:
        state.statistics.is_paused = outer


def read_by_gradient(
    op: Op, inputs: Sequence[Operand | None], outputs: Sequence[Operand | None]
) -> list[Operand | None]:
    reads = facts_of(op).reads
    return [
        *(inputs if Reads.INPUTS in reads else ()),
        *(outputs if Reads.OUTPUT in reads else ()),
    ]


def _read(call: Call) -> Sequence[Operand | None]:
    if not isinstance(op := call.op, Gradient):
        return call.inputs
    dys, saved, count = call.inputs[: op.dy_count], call.inputs[op.dy_count :], len(op.wanted)
    return [*dys, *read_by_gradient(op.of, saved[:count], saved[count:])]


def _overwriting(program: Program, kept: Collection[str]) -> Iterator[Call]:
    """The ops that can put their result where their first input is, since nothing else needs it."""
    needed = set(kept)
    for step in reversed(program.steps):
        if not isinstance(step, Call):
            needed.add(getattr(step.value, "name", ""))
            continue
        x, y = next(iter(step.inputs), None), next(iter(step.outputs), None)
        if (
            step.op.pir_name in facts().in_place
            and isinstance(x, Symbol)
            and x.producer is not None
            and x.name not in needed
            and y is not None
            and x.dtype == y.dtype
            and (step.op.is_view or _have_one_size(x, y))
        ):
            yield step
        needed.update(x.name for x in _read(step) if isinstance(x, Symbol))


def _have_one_size(*symbols: Symbol) -> bool:
    """Of dynamic dimensions, Paddle trusts only the first of several."""
    shapes = [declared(x.shape) for x in symbols]
    is_unsure = any(-1 in shape[1:] or shape == (-1,) for shape in shapes)
    return not is_unsure and len(set(map(prod, shapes))) == 1
