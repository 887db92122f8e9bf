"""Factories for Paddle's functions that only run one op. Each becomes a method of Tensor too."""

from simamp.framework.arguments import TensorFunction, named, second, second_in_place, with_out
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Op, Tensor, method, run

_NEVER_IN_PLACE = ("erf", "expm1", "isfinite", "isinf", "isnan", "maximum", "minimum", "sign")


def of_one(name: str, op: Op, *, takes_out: bool = True) -> TensorFunction:
    """The function and method `name`, and the in-place method `name_`."""

    def function(x: Tensor, name: str | None = None) -> Tensor:
        return run(op, x)

    def in_place(x: Tensor, name: str | None = None) -> Tensor:
        return run.in_place(op, x)

    if name not in _NEVER_IN_PLACE:
        method(named(f"{name}_", in_place))
    return _published(name, function, takes_out)


def of_two(name: str, op: Op, *, or_number: bool = False) -> TensorFunction:
    def function(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
        return run(op, x, second(y, x, or_number=or_number))

    def in_place(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
        return run.in_place(op, x, second_in_place(y, x))

    if name not in _NEVER_IN_PLACE:
        method(named(f"{name}_", in_place))
    return _published(name, function, takes_out=True)


def _published(name: str, function: TensorFunction, takes_out: bool) -> TensorFunction:
    function = named(name, function)
    return method(aliased(with_out(function) if takes_out else function))
