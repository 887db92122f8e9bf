"""A program: op calls recorded on symbols, to be replayed through the dispatcher."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import NamedTuple, NoReturn, cast

from msgspec import structs

from simamp.arithmetic.formats import Array, DType
from simamp.device import Device
from simamp.engine.dimension import declared
from simamp.engine.events import Key
from simamp.engine.op import Gradient, Op, Shape
from simamp.engine.tensor import BaseTensor
from simamp.framework.lacking import lacks
from simamp.framework.runtime import UniqueNameGenerator
from simamp.framework.tensor import Tensor
from simamp.ops.normalization import BatchNorm
from simamp.ops.optimizers import Skippable, Update
from simamp.ops.random import Dropout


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

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            f"{self.name} has no value while its program is being built. Fetch it with "
            "Executor.run. simamp lacks control flow in static programs."
        )


#: An input of an op: a symbol, or a constant.
Value = Symbol | Array


def as_array(value: Value) -> Array:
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
    inputs: tuple[Value | None, ...]
    outputs: tuple[Symbol | None, ...] = ()
    reason: str = ""
    #: It was recorded inside `fp16_guard`.
    guarded: bool = False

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
        return structs.asdict(self.op.of if isinstance(self.op, Gradient) else self.op)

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

    def operands_source(self) -> list[Tensor]:
        return [Tensor._of(as_array(x), self.place) for x in self.inputs if x is not None]

    def operand_source(self, index: int) -> Tensor:
        return self.operands_source()[index]

    def results(self) -> list[Tensor]:
        return [Tensor._of(as_array(x), self.place) for x in self.outputs if x is not None]

    def result(self, index: int) -> Tensor:
        return self.results()[index]

    def __repr__(self) -> str:
        def listed(values: tuple[Value | None, ...]) -> str:
            return ", ".join(
                f"{getattr(x, 'name', 'constant')}: {x.dtype}" for x in values if x is not None
            )

        return f"({listed(self.outputs)}) = {self.name()}({listed(self.inputs)})"


class Store(NamedTuple):
    """Puts a value into the scope."""

    name: str
    value: Value
    phase: str


@dataclass(eq=False, repr=False)
class Program:
    """Also serves as its own one block."""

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

    num_blocks = 1
    idx = 0

    @property
    def ops(self) -> list[Call]:
        return [step for step in self.steps if isinstance(step, Call)]

    @property
    def blocks(self) -> list["Program"]:
        return [self]

    @property
    def program(self) -> "Program":
        return self

    def global_block(self) -> "Program":
        return self

    current_block = global_block

    def block(self, index: int) -> "Program":
        return self.blocks[index]

    def append_op(self, *args: object, **kwargs: object) -> NoReturn:
        lacks(f"adding an op by its old name (`{kwargs.get('type')}`) with Block.append_op")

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
        """With `for_test`, keep only the forward pass, in inference mode."""
        clone = Program(*(copy.copy(value) for value in vars(self).values()))
        if for_test:
            forward = [step for step in self.ops if step.key.phase == "forward"]
            clone.steps = [replace(call, op=_for_inference(call.op)) for call in forward]
        return clone

    def __deepcopy__(self, memo: dict[int, object]) -> "Program":
        return self.clone()

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.ops))


def _for_inference(op: Op) -> Op:
    if isinstance(op, Dropout):
        return structs.replace(op, stream=None)
    return structs.replace(op, training=False) if isinstance(op, BatchNorm) else op
