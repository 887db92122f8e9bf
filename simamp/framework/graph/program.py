"""A program: op calls recorded on symbols, to be replayed through the dispatcher."""

import copy
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, cast

from msgspec import structs

from simamp.arithmetic.formats import Array, DType
from simamp.device import Device
from simamp.engine.dimension import declared
from simamp.engine.events import Key
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Op, Shape, Shaped, Spec, forward_op
from simamp.engine.registry import Names
from simamp.engine.tensor import BaseTensor
from simamp.framework.dtypes import OLDER, DTypeLike, paddle_dtype
from simamp.framework.graph.facts import facts
from simamp.framework.lacking import LackingAttribute, lacks
from simamp.framework.runtime import (
    UniqueNameGenerator,
    current_machine,
    grad_mode,
    is_static,
    runtime,
)
from simamp.framework.tensor import Tensor
from simamp.ops.attention import Attention
from simamp.ops.creation import Cast
from simamp.ops.normalization import BatchNorm
from simamp.ops.optimizers import Skippable, Update
from simamp.ops.random import Dropout

if TYPE_CHECKING:
    from simamp.framework.graph.old_ops import Slots

#: The old IR's `op_role` for each phase.
_ROLES = {"backward": 1, "scaler": 1, "optimizer": 2}


def is_pir() -> bool:
    return bool(runtime().flags["FLAGS_enable_pir_api"])


@dataclass(eq=False)
class Symbol:
    """Stands for an array that exists only while a program runs."""

    name: str
    #: Some of its sizes may be dynamic.
    shape: Shape
    dtype: DType
    producer: "Call | None" = None
    #: Its value is kept in the scope, between runs.
    persistent: bool = False
    checks_feed: bool = True

    def set_need_check_feed(self, check: bool) -> None:
        self.checks_feed = check

    @property
    def declared_shape(self) -> Shape:
        return declared(self.shape)

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        raise TypeError(
            f"{self.name} has no value while its program is being built. Fetch it with "
            "Executor.run. simamp lacks control flow by Python's `if` and `while` on it: use "
            "static.nn.cond or while_loop."
        )


#: An input of an op: a symbol, or a constant.
Operand = Symbol | Array


def as_array(value: Operand) -> Array:
    """The engine hands a symbol around as it does an array, and reads only its shape and dtype."""
    return cast(Array, value)


def symbol_of(tensor: BaseTensor) -> Symbol | None:
    """What a tensor of a program holds in place of an array."""
    held: object = tensor._array
    return held if isinstance(held, Symbol) else None


@dataclass(eq=False)
class Call:
    """One op of a program."""

    key: Key
    place: Device
    op: Op
    inputs: tuple[Operand | None, ...]
    outputs: tuple[Symbol | None, ...] = ()
    reason: str = ""
    #: It was recorded inside `fp16_guard`.
    guarded: bool = False
    #: Which inputs take a gradient, where the tape is made while the program runs.
    flows: tuple[bool, ...] = ()
    #: The values on whose shapes its attributes depend.
    measures: tuple[Symbol, ...] = ()

    def name(self) -> str:
        """The name in PIR."""
        return f"pd_op.{self.op.pir_name}"

    @property
    def type(self) -> str:
        """The name in the old IR."""
        return self.op.names.old_ir

    @property
    def dtype(self) -> DType:
        return self.op.kernel_dtype(*self.inputs)

    def attrs(self) -> dict[str, object]:
        op = forward_op(self.op)
        op = op.update if isinstance(op, Skippable) else op
        attrs = structs.asdict(op)
        if isinstance(op, Update):
            attrs.setdefault("multi_precision", self.inputs[1] is not None)
        if not is_pir():
            for pair in facts().old_attribute_names.get(op.names.phi, "").split():
                name, old_name = pair.split(":")
                if name in attrs:
                    attrs[old_name] = attrs[name]
            attrs["op_role"] = _ROLES.get(self.key.phase, 0)
            if isinstance(self.op, Cast):
                dtypes = {"in_dtype": self.dtype, "out_dtype": self.op.dtype}
                attrs |= {key: OLDER[paddle_dtype(dtype)] for key, dtype in dtypes.items()}
        return attrs

    all_attrs = attrs

    @property
    def desc(self) -> NoReturn:
        raise LackingAttribute("simamp lacks Operator.desc, the old IR's protobuf of an op.")

    @property
    def attr_names(self) -> list[str]:
        return list(self.attrs())

    def has_attr(self, name: str) -> bool:
        return name in self.attrs()

    def attr(self, name: str) -> object:
        return self.attrs()[name]

    @property
    def input_names(self) -> list[str]:
        """The old IR's names for the inputs that an update op has."""
        if not isinstance(self.op, Update | Skippable):
            return ["X", "Y"][: len(self.inputs)]
        names = ("Param", "MasterParam", "Grad", "LearningRate")
        return [name for name, x in zip(names, self.inputs, strict=False) if x is not None]

    @property
    def input_arg_names(self) -> list[str]:
        return [x.name for x in self.inputs if isinstance(x, Symbol)]

    @property
    def output_arg_names(self) -> list[str]:
        return [x.name for x in self.outputs if x is not None]

    def blocks(self) -> list["Program"]:
        return list(self.op.blocks) if isinstance(self.op, ControlFlow) else []

    def num_results(self) -> int:
        return len(self.results())

    def operands_source(self) -> list[Tensor]:
        return [Tensor._of(as_array(x), self.place) for x in self.inputs if x is not None]

    def operand_source(self, index: int) -> Tensor:
        return self.operands_source()[index]

    def results(self) -> list[Tensor]:
        return [Tensor._of(as_array(x), self.place) for x in self.outputs if x is not None]

    def result(self, index: int) -> Tensor:
        return self.results()[index]

    def __repr__(self) -> str:
        def listed(values: tuple[Operand | None, ...]) -> str:
            return ", ".join(
                f"{getattr(x, 'name', 'constant')}: {x.dtype}" for x in values if x is not None
            )

        return f"({listed(self.outputs)}) = {self.name()}({listed(self.inputs)})"


class ControlFlow(Op):
    """Takes a condition, its blocks' arguments, and then what they use from outside."""

    amp_inputs = 0
    fans_out = True
    blocks: "tuple[Program, ...]"
    results: tuple[Spec, ...] = ()

    @property
    def label(self) -> str:
        return self.names.legacy

    def infer(self, *inputs: Shaped) -> tuple[Spec, ...]:
        return self.results


class If(ControlFlow):
    @property
    def names(self) -> Names:
        return Names("conditional_block", "if", "conditional_block", None)


class While(ControlFlow):
    """Its block gives the next condition, and then its own next arguments."""

    @property
    def names(self) -> Names:
        return Names("while", "while", "while", None)


class Store(NamedTuple):
    """Puts a value into the scope."""

    name: str
    value: Operand
    phase: str


@dataclass(eq=False, repr=False)
class Program:
    """Also serves as a block: its own first one, or one of a branch or loop."""

    steps: list[Call | Store] = field(default_factory=list)
    feeds: dict[str, Symbol] = field(default_factory=dict)
    parameters: dict[str, Tensor] = field(default_factory=dict)
    #: Numbers that Python supplies anew for each run, such as the learning rate.
    supplied: dict[Symbol, Callable[[], float]] = field(default_factory=dict)
    #: It initializes variables, and so sees them before `amp_init` has cast them.
    is_startup: bool = False
    random_seed: int = 0
    #: Paddle's `LayerHelper` names itself with it.
    _name_generator: UniqueNameGenerator = field(default_factory=UniqueNameGenerator)

    #: What it takes and gives, if it is the block of an op or stands for a function.
    arguments: tuple[Symbol, ...] = ()
    results: tuple[Operand, ...] = ()
    #: An op of the old IR has inputs of several dtypes, which only a rewrite can make fit.
    awaits_casts: bool = False

    idx = 0

    @property
    def calls(self) -> list[Call]:
        return [step for step in self.steps if isinstance(step, Call)]

    ops = calls

    @property
    def nested(self) -> list["Program"]:
        """It, and all blocks within it."""
        inner = (block for call in self.calls for block in call.blocks())
        return [self, *(each for block in inner for each in block.nested)]

    @property
    def blocks(self) -> list["Program"]:
        """In PIR the other blocks belong to their ops."""
        return [self] if is_pir() else self.nested

    @property
    def num_blocks(self) -> int:
        return len(self.blocks)

    @property
    def defined(self) -> list[Symbol]:
        made = (x for call in self.calls for x in call.outputs if x is not None)
        return [*self.feeds.values(), *self.arguments, *made]

    @property
    def needed(self) -> list[Symbol]:
        """What it uses and does not define."""
        own = {x.name for x in self.defined}
        used = (x for call in self.calls for x in (*call.inputs, *call.measures))
        return [x for x in (*used, *self.results) if isinstance(x, Symbol) and x.name not in own]

    @property
    def vars(self) -> dict[str, Tensor]:
        place = current_machine().place
        found = {}
        for x in (*self.needed, *self.defined):
            found[x.name] = Tensor._of(as_array(x), place)
            found[x.name].persistable = x.persistent
        return found | self.parameters

    def list_vars(self) -> list[Tensor]:
        return list(self.vars.values())

    def has_var(self, name: str) -> bool:
        return name in self.vars

    def var(self, name: str) -> Tensor:
        if not self.has_var(name):
            raise ValueError(f"var {name} not in this block")
        return self.vars[name]

    @property
    def program(self) -> "Program":
        return self

    @property
    def desc(self) -> NoReturn:
        raise LackingAttribute("simamp lacks Program.desc, the old IR's protobuf of a program.")

    def global_block(self) -> "Program":
        return self

    current_block = global_block

    def block(self, index: int) -> "Program":
        return self.blocks[index]

    def create_var(
        self,
        *,
        name: str | None = None,
        shape: Iterable[int] = (),
        dtype: DTypeLike = "float32",
        stop_gradient: bool = True,
        **settings: Any,
    ) -> Tensor:
        """In eager mode, a tensor with no values yet."""
        if is_static():
            lacks("declaring a variable with Block.create_var in static mode")
        tensor = Tensor(dtype=dtype, dims=list(shape), name=name, **settings)
        tensor.stop_gradient = stop_gradient
        return tensor

    def append_op(
        self,
        type: str,
        inputs: "Slots | None" = None,
        outputs: "Slots | None" = None,
        attrs: Mapping[str, object] | None = None,
        stop_gradient: bool = False,
    ) -> None:
        from simamp.framework.graph import old_ops  # The functions of ops are built on programs.

        with grad_mode(current_machine().grad_enabled and not stop_gradient):
            old_ops.append(type, inputs or {}, outputs or {}, attrs or {})

    def _create_block(self, parent_idx: int | None = None) -> NoReturn:
        lacks("opening a block with Program._create_block, as static_pylayer does")

    def _slice_ops(self, start: int, end: int) -> list[Call]:
        return self.ops[start:end]

    def _lr_schedule_guard(self, is_with_opt: bool = False) -> AbstractContextManager[None]:
        """Paddle marks the role of the ops inside. Here each op has its phase for that."""
        return nullcontext()

    def _optimized_guard(self, param_and_grads: object) -> AbstractContextManager[None]:
        return self._lr_schedule_guard()

    def all_parameters(self) -> list[Tensor]:
        return list(self.parameters.values())

    def clone(self, for_test: bool = False) -> "Program":
        if not for_test:
            return Program(*map(copy.copy, self.__dict__.values()))
        if is_pir():
            paddle_rejects(TypeError("clone(): incompatible function arguments: for_test"))
        return self.for_test()

    def for_test(self) -> "Program":
        """Only the forward pass, in inference mode."""
        forward = (call for call in self.calls if call.key.phase == "forward")
        steps: list[Call | Store] = [replace(x, op=_for_inference(x.op)) for x in forward]
        return replace(self.clone(), steps=steps)

    def pruned(self, results: Iterable[Operand]) -> "Program":
        """Only what is needed to compute `results`."""
        pruned = replace(self, steps=[], results=tuple(results))
        needed = {x.name for x in pruned.results if isinstance(x, Symbol)}
        for call in reversed(self.calls):
            if not needed.isdisjoint(call.output_arg_names):
                needed.update(call.input_arg_names, (x.name for x in call.measures))
                pruned.steps.insert(0, call)
        pruned.feeds = {name: x for name, x in self.feeds.items() if name in needed}
        pruned.parameters = {name: x for name, x in self.parameters.items() if name in needed}
        return pruned

    def _prune(self, targets: Tensor | Iterable[Tensor]) -> "Program":
        listed = [targets] if isinstance(targets, Tensor) else targets
        return replace(self.pruned(x._array for x in listed), results=())

    def __deepcopy__(self, memo: dict[int, object]) -> "Program":
        return self.clone()

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.ops))


def _for_inference(op: Op) -> Op:
    if isinstance(op, ControlFlow):
        return structs.replace(op, blocks=tuple(map(Program.for_test, op.blocks)))
    if isinstance(op, Dropout):
        return structs.replace(op, stream=None)
    if isinstance(op, Attention):
        return structs.replace(op, stream=None, dropout=0.0)
    return structs.replace(op, training=False) if isinstance(op, BatchNorm) else op
