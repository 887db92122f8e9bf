"""Branches and loops: Python's own where tensors have values, and else ops that hold blocks."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from simamp.arithmetic.formats import BOOL, FLOAT32, FLOATS, HALVES
from simamp.framework.arguments import as_dtype
from simamp.framework.graph import control_flow, structure
from simamp.framework.runtime import current_mode, is_static
from simamp.framework.tensor import Tensor
from simamp.paddle.tensor import assign, full

__all__ = ["case", "cond", "switch_case", "while_loop"]

_Branch = Callable[[], Any]
_NUMBERS = {bool: "bool", int: "int64", float: "float32"}


def cond(
    pred: Tensor,
    true_fn: _Branch | None = None,
    false_fn: _Branch | None = None,
    name: str | None = None,
    return_names: Sequence[str] | None = None,
) -> Any:
    if not isinstance(pred, Tensor):
        raise TypeError(f"The type of 'pred' in cond must be Variable, but received {type(pred)}.")
    for label, function in (("true_fn", true_fn), ("false_fn", false_fn)):
        if function is not None and not callable(function):
            raise TypeError(f"The {label} in cond must be callable, not {type(function).__name__}.")
    functions = [function or (lambda: None) for function in (true_fn, false_fn)]
    if current_mode().has_values:
        return functions[0 if pred else 1]()
    layouts: list[object] = []

    def results(function: _Branch) -> list[Tensor]:
        layout, tensors = _flattened(function())
        layouts.append(layout)
        return tensors

    sides = [
        control_flow.trace_block(functools.partial(results, function)) for function in functions
    ]
    if layouts[0] != layouts[1]:
        raise ValueError("Incompatible return values of true_fn and false_fn in cond.")
    pairs = zip(*(side.results for side in sides), strict=True)
    mixed = [a.dtype != b.dtype and _are_under_amp(a, b) for a, b in pairs]
    for side in sides:
        side.convert(lambda index, x: as_dtype(x, FLOAT32) if mixed[index] else x)
    return structure.filled(layouts[0], control_flow.branch(_condition("cond", pred), *sides))


def while_loop(
    cond: Callable[..., Tensor],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> Sequence[Any]:
    if not callable(cond) or not callable(body):
        raise TypeError("cond and body in while_loop should be callable")
    if not isinstance(loop_vars, list | tuple):
        raise TypeError("loop_vars in while_loop should be a list or tuple")
    if not loop_vars:
        raise ValueError("loop_vars in while_loop should not be empty")

    def advanced(variables: Sequence[Any]) -> list[Any]:
        given = body(*variables)
        listed = list(given) if isinstance(given, list | tuple) else [given]
        if len(listed) != len(variables):
            raise ValueError(_ARITY)
        return listed

    if current_mode().has_values:
        while _condition("while_loop", cond(*loop_vars)):
            loop_vars = _carried(advanced(loop_vars), loop_vars)
        return loop_vars
    layout, start = _flattened(list(loop_vars))

    def one_round(arguments: list[Tensor]) -> list[Tensor]:
        new_layout, results = _flattened(advanced(structure.filled(layout, arguments)))
        if new_layout != layout:
            raise ValueError(_ARITY)
        results = [
            as_dtype(x, first.dtype) if _are_under_amp(x, first) else x
            for x, first in zip(results, start, strict=True)
        ]
        return [_condition("while_loop", cond(*structure.filled(layout, results))), *results]

    first = _condition("while_loop", cond(*structure.filled(layout, start)))
    return list(structure.filled(layout, control_flow.loop(first, one_round, start)))


_ARITY = "body in while_loop should return the same arity (length and structure) as loop_vars"


def case(
    pred_fn_pairs: Sequence[tuple[Tensor, _Branch]],
    default: _Branch | None = None,
    name: str | None = None,
) -> Any:
    """Without a default, the last function serves as one."""
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pred_fn_pairs):
        raise TypeError("Each item of pred_fn_pairs in case must be a tuple of two.")
    pairs = list(pred_fn_pairs)
    chosen = default or pairs.pop()[1]
    for pred, function in reversed(pairs):
        chosen = functools.partial(cond, pred, function, chosen)
    return chosen()


def switch_case(
    branch_index: Tensor,
    branch_fns: Mapping[int, _Branch] | Iterable[_Branch | tuple[int, _Branch]],
    default: _Branch | None = None,
    name: str | None = None,
) -> Any:
    """Without a default, the function of the largest index serves as one."""
    if not isinstance(branch_index, Tensor) or branch_index._array.dtype in FLOATS:
        raise TypeError("branch_index in switch_case must be a tensor of integers.")
    given = branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns
    pairs = [x if isinstance(x, tuple) else (index, x) for index, x in enumerate(given)]
    if len(dict(pairs)) < len(pairs):
        raise ValueError("The keys in 'branch_fns' must be unique.")
    tests: list[Any] = [(branch_index == key, f) for key, f in sorted(dict(pairs).items())]
    return case(tests, default)


def _carried(new: list[Any], old: Sequence[Any]) -> Sequence[Any]:
    """Eager mode writes into the very tensors that the loop was given."""
    if is_static():
        return new
    layout, given = structure.flattened(new, (Tensor,))
    _, held = structure.flattened(list(old), (Tensor,))
    if len(given) != len(held):
        raise ValueError(_ARITY)
    for x, variable in zip(given, held, strict=True):
        assign(x, variable)
    return structure.filled(layout, held)


def _flattened(value: object) -> tuple[object, list[Tensor]]:
    """Numbers become tensors, since they may differ from one way through to another."""
    layout, leaves = structure.flattened(value, (Tensor, *_NUMBERS))
    return layout, [x if isinstance(x, Tensor) else full([], x, _NUMBERS[type(x)]) for x in leaves]


def _are_under_amp(*tensors: Tensor) -> bool:
    return all(x._array.dtype in HALVES | {FLOAT32} for x in tensors)


def _condition(function: str, x: object) -> Tensor:
    if not isinstance(x, Tensor) or any(n not in (1, -1) for n in x.shape):
        raise TypeError(f"The condition of {function} must be a tensor of one element.")
    return as_dtype(x, BOOL)
