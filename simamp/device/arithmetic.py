"""A device's arithmetic as a kernel sees it."""

from typing import Literal, NamedTuple

import numpy as np

from simamp.arithmetic import elementary, fused, special
from simamp.arithmetic.cuda.reducer import reduce_sum
from simamp.arithmetic.cuda.unit import lg2
from simamp.arithmetic.formats import (
    BY_NAME,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    HALVES,
    Array,
    DType,
)
from simamp.arithmetic.lanes import evaluate
from simamp.arithmetic.promotion import promoting
from simamp.arithmetic.rounding import convert, round_to, truncate, widen
from simamp.arithmetic.sums import tree_sum
from simamp.device.device import Device
from simamp.device.evidence import Grade, Ground, weakest
from simamp.device.functions import compute_function
from simamp.device.gemm import Factor, Gemm, gemm_of
from simamp.device.products import choose_plan, compute_product, planned_product
from simamp.device.schema import Variants

ProductKind = Literal["matmul", "conv"]

_PRODUCT_ORDER = "the order of its products"


class Arithmetic(NamedTuple):
    """What a kernel of one dtype computes with. Half-precision values travel as float32."""

    device: Device
    dtype: DType
    #: Which kernel asks, by its name in kernel tables, if it has one.
    kernel: str | None = None
    #: Gathers what the result rests on, if anyone asks.
    grounds: set[Ground] | None = None

    @property
    def variants(self) -> Variants:
        return self.device.paddle.variants

    def rests_on(self, grade: Grade, rule: str) -> None:
        if self.grounds is not None:
            self.grounds.add(Ground(grade, rule))

    def round(self, x: Array) -> Array:
        """One rounding to the kernel's dtype."""
        return round_to(x, self.dtype) if self.dtype in HALVES else x

    def constant(self, value: float) -> Array:
        """A Python number in the precision that the kernel computes in."""
        dtype = FLOAT32 if self.dtype in HALVES else self.dtype
        return promoting(convert(np.asarray(value), dtype))

    def fma(self, a: Array, b: Array, c: Array) -> Array:
        """``a * b + c``, rounded once to float32. Other dtypes are not fused."""
        return fused.fma(a, b, c) if a.dtype == b.dtype == c.dtype == FLOAT32 else a * b + c

    @property
    def sums_as_cuda(self) -> bool:
        """Whether sums take the trees of CUDA's kernels, none of which has a narrow accumulator."""
        hardware = self.device.hardware
        is_cuda = hardware.sums.order == "cuda" and hardware.sums.accumulator == "float32"
        if self.grounds is not None:
            grade = weakest(hardware.sums.evidence, hardware.processors.evidence)
            self.rests_on(grade if is_cuda else hardware.sums.evidence, "the order of its sums")
        return is_cuda

    def sum(self, x: Array, axes: tuple[int, ...], *, keepdims: bool = False) -> Array:
        x, hardware = widen(x), self.device.hardware
        if axes and x.size and x.dtype in FLOATS and self.sums_as_cuda:
            card = hardware.processors
            return reduce_sum(x, axes, card.count, card.threads, keepdims=keepdims)
        return tree_sum(x, axes, keepdims=keepdims, accumulator=BY_NAME[hardware.sums.accumulator])

    def product(
        self,
        kind: ProductKind,
        a: Array,
        b: Array,
        *,
        bias: Array | None = None,
        asked: Gemm | None = None,
    ) -> Array:
        """``a @ b + bias`` in the compute type that Paddle picks, before the final rounding.

        `asked` is the call that Paddle hands to the library, if not that of a plain matmul.
        """
        if self.dtype == FLOAT64 or self.dtype not in FLOATS:
            if self.dtype == FLOAT64:
                self.rests_on("assumed", _PRODUCT_ORDER)
            product: Array = np.matmul(a, b)
            return product if bias is None else product + bias
        batched = kind == "matmul" and self.dtype == FLOAT16 and min(a.ndim, b.ndim) > 2
        accumulator = BY_NAME[self.variants.batched_float16_accumulator] if batched else FLOAT32
        if kind == "matmul" and a.size and b.size:
            asked = asked or gemm_of(Factor(a.shape), Factor(b.shape))
            plan, grade = choose_plan(self.device, self.dtype, asked, accumulator)
            self.rests_on(grade, _PRODUCT_ORDER)
            if plan:
                return planned_product(self.device, plan, self.dtype, a, b, bias)
        elif kind == "conv":
            evidence = self.device.hardware.convolutions.evidence
            self.rests_on(weakest("guessed", evidence), _PRODUCT_ORDER)
        else:
            self.rests_on("published", "that an empty product is zero")
        product = compute_product(self.device, kind, self.dtype, a, b, None, accumulator)
        return product if bias is None else product + bias

    def wide_product(self, a: Array, b: Array) -> Array:
        """``a @ b`` of a half type, for a float32 result: no partial sum is stored in half."""
        self.rests_on("guessed", _PRODUCT_ORDER)
        return compute_product(self.device, "matmul", self.dtype, a, b, None, FLOAT32)

    def accumulate(self, a: Array, b: Array, c: Array | None = None) -> Array:
        """``a @ b + c`` as one running sum, for a kernel that drives the matrix unit itself."""
        if self.dtype == FLOAT64:
            return self.product("matmul", a, b, bias=c)
        self.rests_on(self.device.hardware.matrix_unit.evidence, "its matrix unit")
        return compute_product(self.device, "matmul", self.dtype, a, b, c)

    def cast(self, x: Array, dtype: DType) -> Array:
        functions = self.device.hardware.functions
        rounding = functions.float16_casts if dtype == FLOAT16 else functions.bfloat16_casts
        if rounding == "truncate" and dtype in HALVES:
            return truncate(convert(x, FLOAT32), dtype)
        return convert(x, dtype)

    # The functions. Each is CUDA's where the descriptor says so, and otherwise correctly rounded.

    def _function(self, name: str, *operands: Array) -> Array:
        return compute_function(self.device.hardware.functions, name, operands, self.rests_on)

    def sqrt(self, x: Array) -> Array:
        return np.sqrt(x)

    def rsqrt(self, x: Array) -> Array:
        return self._function("rsqrt", x)

    def exp(self, x: Array) -> Array:
        return self._function("exp", x)

    def exp2(self, x: Array) -> Array:
        return self._function("exp2", x)

    def expm1(self, x: Array) -> Array:
        return self._function("expm1", x)

    def log(self, x: Array) -> Array:
        return self._function("log", x)

    def log_through_float64(self, x: Array) -> Array:
        """For a float32 kernel that calls the float64 function."""
        return elementary.log_through_float64(x)

    def log1p(self, x: Array) -> Array:
        return self._function("log1p", x)

    def log2(self, x: Array) -> Array:
        return self._function("log2", x)

    def quick_log2(self, x: Array) -> Array:
        """By the bare instruction, on a device with CUDA's functions."""
        if self.device.hardware.functions.library == "cuda" and x.dtype == FLOAT32:
            return evaluate(lg2, x)
        return self.log2(x)

    def log10(self, x: Array) -> Array:
        return self._function("log10", x)

    def sin(self, x: Array) -> Array:
        return self._function("sin", x)

    def cos(self, x: Array) -> Array:
        return self._function("cos", x)

    def acos(self, x: Array) -> Array:
        return self._function("acos", x)

    def tan(self, x: Array) -> Array:
        return self._function("tan", x)

    def asin(self, x: Array) -> Array:
        return self._function("asin", x)

    def atan(self, x: Array) -> Array:
        return self._function("atan", x)

    def sinh(self, x: Array) -> Array:
        return self._function("sinh", x)

    def cosh(self, x: Array) -> Array:
        return self._function("cosh", x)

    def asinh(self, x: Array) -> Array:
        return self._function("asinh", x)

    def acosh(self, x: Array) -> Array:
        return self._function("acosh", x)

    def atanh(self, x: Array) -> Array:
        return self._function("atanh", x)

    def atan2(self, y: Array, x: Array) -> Array:
        return self._function("atan2", y, x)

    def tanh(self, x: Array) -> Array:
        return self._function("tanh", x)

    def erf(self, x: Array) -> Array:
        return self._function("erf", x)

    def normal_cdf(self, x: Array) -> Array:
        return self._function("normal_cdf", x)

    def power(self, x: Array, y: Array) -> Array:
        return self._function("power", x, y)

    # The special functions. Each is worked out in float64 and rounded once, on every device.

    def _special(self, result: Array) -> Array:
        self.rests_on("assumed", "its special functions")
        return result

    def erfinv(self, x: Array) -> Array:
        return self._special(special.erfinv(x))

    def log_gamma(self, x: Array) -> Array:
        return self._special(special.log_gamma(x))

    def polygamma(self, n: int, x: Array) -> Array:
        return self._special(special.polygamma(n, x))

    def upper_gamma(self, a: Array, x: Array) -> Array:
        return self._special(special.upper_gamma(a, x))

    def bessel_i(self, order: int, x: Array, *, scaled: bool) -> Array:
        return self._special(special.bessel_i(order, x, scaled=scaled))
