"""The rarer elementwise functions."""

from simamp.framework.c_ops.signatures import binary, in_place, unary
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Tensor, run
from simamp.ops import functions as ops

__all__ = [
    "acosh", "acosh_", "angle", "asin", "asin_", "asinh", "asinh_", "atan", "atan2", "atan_",
    "atanh", "atanh_", "bitwise_left_shift", "bitwise_left_shift_", "bitwise_right_shift",
    "bitwise_right_shift_", "conj", "copysign", "copysign_", "cosh", "cosh_", "digamma", "digamma_",
    "erfinv", "erfinv_", "fmax", "fmin", "gammaincc", "gammaincc_", "gammaln", "gammaln_",
    "heaviside", "i0", "i0_", "i0e", "i1", "i1e", "lgamma", "lgamma_", "logit", "logit_",
    "nextafter", "polygamma", "polygamma_", "sinh", "sinh_", "tan", "tan_", "trunc_divide",
    "trunc_divide_",
]  # fmt: skip

tan = unary("tan", ops.TAN)
tan_ = in_place("tan_", ops.TAN)
asin = aliased(unary("asin", ops.ASIN))
asin_ = in_place("asin_", ops.ASIN)
atan = unary("atan", ops.ATAN)
atan_ = in_place("atan_", ops.ATAN)
sinh = aliased(unary("sinh", ops.SINH))
sinh_ = in_place("sinh_", ops.SINH)
cosh = aliased(unary("cosh", ops.COSH))
cosh_ = in_place("cosh_", ops.COSH)
asinh = unary("asinh", ops.ASINH)
asinh_ = in_place("asinh_", ops.ASINH)
acosh = aliased(unary("acosh", ops.ACOSH))
acosh_ = in_place("acosh_", ops.ACOSH)
atanh = aliased(unary("atanh", ops.ATANH))
atanh_ = in_place("atanh_", ops.ATANH)
erfinv = unary("erfinv", ops.ERFINV)
erfinv_ = in_place("erfinv_", ops.ERFINV)
lgamma = unary("lgamma", ops.LGAMMA)
lgamma_ = in_place("lgamma_", ops.LGAMMA)
gammaln = unary("gammaln", ops.GAMMALN)
gammaln_ = in_place("gammaln_", ops.GAMMALN)
digamma = unary("digamma", ops.DIGAMMA)
digamma_ = in_place("digamma_", ops.DIGAMMA)
i0 = unary("i0", ops.I0)
i0_ = in_place("i0_", ops.I0)
i0e = unary("i0e", ops.I0E)
i1 = unary("i1", ops.I1)
i1e = unary("i1e", ops.I1E)
angle = unary("angle", ops.ANGLE)
conj = unary("conj", ops.Conj())
atan2 = binary("atan2", ops.Atan2())
gammaincc = binary("gammaincc", ops.UpperGamma())
gammaincc_ = in_place("gammaincc_", ops.UpperGamma())
fmax = binary("fmax", ops.FMAX)
fmin = binary("fmin", ops.FMIN)
copysign = binary("copysign", ops.COPYSIGN)
copysign_ = in_place("copysign_", ops.COPYSIGN)
heaviside = binary("heaviside", ops.HEAVISIDE)
nextafter = binary("nextafter", ops.NEXT_AFTER)
trunc_divide = binary("trunc_divide", ops.TRUNC_DIVIDE)
trunc_divide_ = in_place("trunc_divide_", ops.TRUNC_DIVIDE)


def logit(x: Tensor, eps: float = 1e-6) -> Tensor:
    return run(ops.Logit(eps), x)


def logit_(x: Tensor, eps: float = 1e-6) -> Tensor:
    return run.in_place(ops.Logit(eps), x)


def polygamma(x: Tensor, n: int) -> Tensor:
    return run(ops.Polygamma(n), x)


def polygamma_(x: Tensor, n: int) -> Tensor:
    return run.in_place(ops.Polygamma(n), x)


def bitwise_left_shift(x: Tensor, y: Tensor, is_arithmetic: bool = True) -> Tensor:
    return run(ops.LeftShift(is_arithmetic), x, y)


def bitwise_left_shift_(x: Tensor, y: Tensor, is_arithmetic: bool = True) -> Tensor:
    return run.in_place(ops.LeftShift(is_arithmetic), x, y)


def bitwise_right_shift(x: Tensor, y: Tensor, is_arithmetic: bool = True) -> Tensor:
    return run(ops.RightShift(is_arithmetic), x, y)


def bitwise_right_shift_(x: Tensor, y: Tensor, is_arithmetic: bool = True) -> Tensor:
    return run.in_place(ops.RightShift(is_arithmetic), x, y)
