"""The elementwise functions that Paddle generates from its op definitions."""

from simamp.framework.tensor import method
from simamp.framework.wrappers import of_one
from simamp.ops import activations, unary
from simamp.paddle import _C_ops

__all__ = [
    "abs", "acos", "ceil", "cos", "erf", "exp", "expm1", "floor", "reciprocal", "round", "rsqrt",
    "sigmoid", "sin", "sqrt", "square",
]  # fmt: skip


abs = of_one("abs", unary.ABS)
acos = of_one("acos", unary.ACOS)
ceil = of_one("ceil", unary.CEIL)
cos = of_one("cos", unary.COS)
erf = of_one("erf", unary.ERF, takes_out=False)
exp = of_one("exp", unary.EXP)
expm1 = of_one("expm1", unary.EXPM1)
floor = of_one("floor", unary.FLOOR)
reciprocal = of_one("reciprocal", unary.RECIPROCAL, takes_out=False)
rsqrt = of_one("rsqrt", unary.RSQRT)
sigmoid = of_one("sigmoid", activations.SIGMOID)
sin = of_one("sin", unary.SIN)
sqrt = of_one("sqrt", unary.SQRT)
square = of_one("square", unary.SQUARE, takes_out=False)


round = method(_C_ops.round)
