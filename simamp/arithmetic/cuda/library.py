"""CUDA's float32 functions, by the names that `elementary` gives the correctly rounded ones."""

from simamp.arithmetic.cuda.exponentials import cosh, erf, exp, exp2, expm1, normal_cdf, sinh, tanh
from simamp.arithmetic.cuda.logarithms import (
    acosh,
    asinh,
    atanh,
    log,
    log1p,
    log2,
    log10,
    power,
    rsqrt,
)
from simamp.arithmetic.cuda.trigonometry import acos, asin, atan, atan2, cos, sin, tan
from simamp.arithmetic.lanes import Recipe

#: These equal an H100's results.
RECORDED: dict[str, Recipe] = {
    recipe.__name__: recipe
    for recipe in (
        exp, exp2, expm1, log, log2, log10, log1p, tanh, erf, normal_cdf, rsqrt, sin, cos, power,
    )
}  # fmt: skip
#: These follow the compiler's output, and no card's results were at hand.
UNRECORDED: dict[str, Recipe] = {
    recipe.__name__: recipe
    for recipe in (tan, asin, acos, atan, atan2, sinh, cosh, asinh, acosh, atanh)
}
RECIPES = RECORDED | UNRECORDED
