"""Rewriting a program of the old IR for bfloat16."""

from collections.abc import Collection
from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import ArrayLike

from simamp.arithmetic.formats import BFLOAT16, FLOAT32, Array
from simamp.framework.graph.builder import as_written, builder
from simamp.framework.graph.program import Program, Store, Symbol, as_array, is_pir
from simamp.framework.graph.replay import Scope
from simamp.framework.graph.rewrite import MixedBf16, PureBf16
from simamp.framework.lacking import lacks
from simamp.framework.places import Place
from simamp.framework.tensor import Tensor
from simamp.paddle.base.executor import global_scope
from simamp.paddle.static.amp.bf16.amp_lists import AutoMixedPrecisionListsBF16
from simamp.paddle.static.amp.fp16_utils import fp16_guard

__all__ = [
    "bf16_guard", "cast_model_to_bf16", "cast_parameters_to_bf16", "convert_float_to_uint16",
    "rewrite_program_bf16",
]  # fmt: skip


def convert_float_to_uint16(in_list: ArrayLike) -> Array:
    """The bits of bfloat16 values. It cuts off, and does not round."""
    return (np.asarray(in_list, FLOAT32).view(np.uint32) >> np.uint32(16)).astype(np.uint16)


def bf16_guard() -> AbstractContextManager[None]:
    """With `use_bf16_guard`, only the ops inside run in bfloat16."""
    return fp16_guard()


def rewrite_program_bf16(
    main_prog: Program, amp_lists: AutoMixedPrecisionListsBF16 | None = None
) -> None:
    mixed_rules(amp_lists).apply(main_prog)


def cast_model_to_bf16(
    program: Program,
    startup_prog: Program | None = None,
    amp_lists: AutoMixedPrecisionListsBF16 | None = None,
    use_bf16_guard: bool = True,
) -> set[str]:
    """Give the names of the variables that are still to be cast."""
    rules = pure_rules(amp_lists, use_bf16_guard)
    names = declare_bf16(rules, program, startup_prog)
    rules.apply(program)
    return names


def cast_parameters_to_bf16(
    place: Place | str,
    program: Program,
    scope: Scope | None = None,
    to_bf16_var_names: Collection[str] | None = None,
) -> None:
    variables = (scope or global_scope()).variables
    for name in program.parameters.keys() & set(to_bf16_var_names or ()):
        if (old := variables[name])._array.dtype == FLOAT32:
            cut = convert_float_to_uint16(old._array).view(BFLOAT16)
            variables[name] = Tensor._of(cut, old._place)


def mixed_rules(lists: AutoMixedPrecisionListsBF16 | None) -> MixedBf16:
    return MixedBf16(_for_the_old_ir(lists))


def pure_rules(lists: AutoMixedPrecisionListsBF16 | None, use_guard: bool) -> PureBf16:
    return PureBf16(_for_the_old_ir(lists), use_guard)


def declare_bf16(rules: PureBf16, program: Program, startup: Program | None) -> set[str]:
    """Declare the inputs bfloat16. The startup program, if given, then casts the parameters."""
    names = rules.cast_inputs(program)
    if startup is None:
        return names
    with builder().adding_to(startup), as_written():
        for name, parameter in program.parameters.items():
            if name in names:
                filled = Symbol(name, parameter._array.shape, FLOAT32, persistent=True)
                cast = Tensor._of(as_array(filled), parameter._place).astype("bfloat16")
                startup.steps.append(Store(name, cast._array, "init"))
    return names - program.parameters.keys()


def _for_the_old_ir(lists: AutoMixedPrecisionListsBF16 | None) -> AutoMixedPrecisionListsBF16:
    if is_pir():
        lacks("paddle.static.amp.bf16 for PIR, as Paddle does. Use pir_utils.OldIrGuard")
    return lists or AutoMixedPrecisionListsBF16()
