"""The tensors of a program, which hold a symbol where others hold an array."""

from simamp.framework.graph.builder import builder
from simamp.framework.graph.program import Call, Symbol, symbol_of
from simamp.framework.parameters import Parameter
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Tensor, method


class _Symbolic(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and symbol_of(instance) is not None


class Value(metaclass=_Symbolic):
    """A tensor of a program is an instance of this."""


class _OfTheMode(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Value if is_static() else Tensor)


class Variable(metaclass=_OfTheMode):
    """The same, but as in Paddle every tensor is one in eager mode."""


@method
def get_defining_op(self: Tensor) -> Call | None:
    symbol = symbol_of(self)
    return None if symbol is None else symbol.producer


def _description(self: Tensor) -> Symbol:
    symbol = symbol_of(self)
    if symbol is None:
        raise AttributeError("desc")  # `Tensor.__getattr__` then gives the message.
    return symbol


def _is_parameter(self: Tensor) -> bool:
    if symbol_of(self) is None:
        raise AttributeError("is_parameter")
    return isinstance(self, Parameter)


Tensor.is_parameter = property(_is_parameter)  # type: ignore[attr-defined]
Tensor.desc = property(_description)  # type: ignore[attr-defined]
Tensor.block = property(lambda self: builder().main)  # type: ignore[attr-defined]
