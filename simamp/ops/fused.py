"""Ops that do the work of several in one kernel, and so round at other points than those."""

import math

import numpy as np

from simamp.arithmetic.formats import FLOAT32, HALVES, INT64, Array, DType
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.device.gemm import Factor, gemm_of
from simamp.engine.op import Arrays, Op, Saved, Shape, Shaped, Spec
from simamp.errors import UnsupportedError
from simamp.ops.activations import RELU, Gelu
from simamp.ops.binary import ADD
from simamp.ops.normalization import RmsNorm, average
from simamp.ops.products import Matmul
from simamp.ops.random import Dropout
from simamp.ops.shapes import differ, has_rank, same_dtype

_EPILOGUES: dict[str, Op | None] = {"none": None, "relu": RELU, "gelu": Gelu(approximate=True)}


def _rows(x: Array, first_axis: int = -1) -> Array:
    """As a matrix, whose rows start at this axis."""
    return x.reshape(math.prod(x.shape[:first_axis]), math.prod(x.shape[first_axis:]))


def _check_shape(op: Op, what: str, x: Shaped | None, shape: Shape) -> None:
    if x is not None and (len(x.shape) != len(shape) or any(map(differ, x.shape, shape))):
        raise op.invalid(f"{what} must have the shape {list(shape)}, not {list(x.shape)}.")


class GemmEpilogue(Op):
    """activation(x @ y + bias), rounded once."""

    name = "fused_gemm_epilogue"
    replaces = (Matmul, type(ADD))
    transpose_x: bool
    transpose_y: bool
    activation: str

    def multiplications(self, result: Shaped, x: Shaped, *parameters: Shaped) -> int:
        return math.prod(x.shape) * result.shape[-1]

    def infer(self, x: Shaped, y: Shaped, bias: Shaped) -> Spec:
        same_dtype(self, x, y, bias)
        has_rank(self, y, 2)
        if self.activation not in _EPILOGUES:
            raise self.invalid(f"the activation is none, relu or gelu, not {self.activation!r}.")
        if len(x.shape) < 2:
            raise self.invalid("x needs at least two dimensions.")
        if self.transpose_x:
            has_rank(self, x, 2)
        *rows, k = x.shape[::-1] if self.transpose_x else x.shape
        inner, n = y.shape[::-1] if self.transpose_y else y.shape
        if differ(k, inner):
            raise self.invalid(f"{list(x.shape)} and {list(y.shape)} cannot be multiplied.")
        _check_shape(self, "the bias", bias, (n,))
        return Spec((*rows, n), x.dtype)

    def forward(self, on: Arithmetic, x: Array, y: Array, bias: Array) -> Array:
        a, b = self._product.matrices(_rows(x), y)
        asked = gemm_of(Factor(a.shape, self.transpose_x), Factor(b.shape, self.transpose_y))
        epilogue = _EPILOGUES[self.activation]
        if asked.layout == "NN" and epilogue is None:
            asked = asked._replace(layout="linear")
        else:
            on.rests_on("guessed", "that an epilogue leaves the plan as it is")
        result = on.product("matmul", a, b, bias=bias, asked=asked)
        result = result if epilogue is None else epilogue.forward(on, result)
        return result.reshape(self.infer(x, y, bias).shape)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Arrays:
        if self.activation != "none":
            # Paddle's gradient kernel knows only of an activation that came before the product.
            raise UnsupportedError(
                f"simamp lacks the gradient of {self.label} with {self.activation}."
            )
        on.rests_on("guessed", "that an epilogue leaves the plan as it is")
        dy, factors = _rows(dy), (_rows(saved.x), saved.input(1))
        dx, dw = self._product.backward(on, dy, Saved(factors, (), saved.wanted))
        dbias = on.sum(dy, (0,)) if saved.wanted[2] else None
        return dx if dx is None else dx.reshape(saved.shape()), dw, dbias

    @property
    def _product(self) -> Matmul:
        return Matmul(self.transpose_x, self.transpose_y)


class LinearGradientsAdded(Op):
    """From a linear layer's x and dy, adds to the gradients of its weight and bias, if given."""

    name = "fused_linear_param_grad_add"
    differentiable = 0
    #: The gradients of a half type are float32, and are never rounded to the half type.
    multi_precision: bool
    has_bias: bool

    def infer(
        self, x: Shaped, dy: Shaped, dweight: Shaped | None, dbias: Shaped | None
    ) -> tuple[Spec, Spec | None]:
        same_dtype(self, x, dy)
        if min(len(x.shape), len(dy.shape)) < 2:
            raise self.invalid("x and dout need at least two dimensions.")
        k, n, dtype = x.shape[-1], dy.shape[-1], self._dtype(dy.dtype)
        _check_shape(self, "dout", dy, (*x.shape[:-1], n))
        _check_shape(self, "dweight", dweight, (k, n))
        _check_shape(self, "dbias", dbias, (n,))
        for total in (dweight, dbias if self.has_bias else None):
            if total is not None and total.dtype != dtype:
                raise self.invalid(f"the gradients so far must be {dtype}, not {total.dtype}.")
        return Spec((k, n), dtype), Spec((n,), dtype) if self.has_bias else None

    def forward(
        self, on: Arithmetic, x: Array, dy: Array, dweight: Array | None, dbias: Array | None
    ) -> tuple[Array, Array | None]:
        x, dy, is_wide = _rows(x).swapaxes(0, 1), _rows(dy), self._dtype(on.dtype) != on.dtype
        if is_wide:
            product = on.wide_product(x, dy)
        else:
            asked = gemm_of(Factor(x.shape, is_transposed=True), Factor(dy.shape))
            product = on.product("matmul", x, dy, asked=asked)
        dweight = product if dweight is None else product + dweight
        if not self.has_bias:
            return dweight, None
        # The bias takes two kernels, so its sum is rounded before it is added.
        total = on.sum(dy, (0,)) if is_wide else on.round(on.sum(dy, (0,)))
        return dweight, total if dbias is None else dbias + total

    def _dtype(self, dtype: DType) -> DType:
        return FLOAT32 if self.multi_precision and dtype in HALVES else dtype


class ResidualRmsNorm(Op):
    """Normalizes x, or x + residual + bias. Gives the result, that sum, and 1 / the root."""

    name = "fused_rms_norm_quant"
    epsilon: float
    first_axis: int

    def infer(
        self,
        x: Shaped,
        bias: Shaped | None,
        residual: Shaped | None,
        scale: Shaped,
        shift: Shaped | None,
    ) -> tuple[Spec, Spec | None, Spec]:
        same_dtype(self, x, bias, residual, scale, shift)
        width = (math.prod(x.shape[self.first_axis :]),)
        for what, row in (("norm_weight", scale), ("norm_bias", shift), ("bias", bias)):
            _check_shape(self, what, row, width)
        _check_shape(self, "residual", residual, x.shape)
        like_x = Spec(x.shape, x.dtype)
        inverse = Spec(x.shape[: self.first_axis], FLOAT32 if x.dtype in HALVES else x.dtype)
        return like_x, None if residual is None else like_x, inverse

    def forward(
        self,
        on: Arithmetic,
        x: Array,
        bias: Array | None,
        residual: Array | None,
        scale: Array,
        shift: Array | None,
    ) -> tuple[Array, Array | None, Array]:
        rows, total = _rows(x, self.first_axis), None
        # As in Paddle, a bias without a residual is ignored.
        if residual is not None:
            rows = on.round(rows + _rows(residual, self.first_axis))
            rows = rows if bias is None else on.round(rows + bias)
            total = rows.reshape(x.shape)
        r = on.rsqrt(average(on, rows * rows, (1,)) + self.epsilon)
        y = rows * r * scale if shift is None else on.fma(rows * r, scale, shift)
        return y.reshape(x.shape), total, r.reshape(x.shape[: self.first_axis])

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Arrays:
        if saved.inputs[1] is not None or saved.inputs[2] is not None:
            raise self.no_gradient("bias or residual")
        dy, x = _rows(dy, self.first_axis), _rows(saved.x, self.first_axis)
        plain = Saved((x, saved.input(3)), (None, saved.output(2).reshape(-1)), (True, True))
        dx, dscale = RmsNorm(self.epsilon).backward(on, dy, plain)
        dshift = on.sum(dy, (0,)) if saved.wanted[4] else None
        return dx.reshape(saved.shape()), None, None, dscale, dshift

    def no_gradient(self, inputs: str) -> NotImplementedError:
        return NotImplementedError(
            f"(Unimplemented) {self.label}_grad: {inputs} is not supported yet"
        )


class DropoutAdd(Op):
    """dropout(x) + y. Gives the result and, in place of a mask, the seed and offset of the mask."""

    name = "fused_dropout_add"
    replaces = (Dropout, type(ADD))
    #: None at inference.
    stream: Stream | None
    p: float
    upscale_in_train: bool

    def infer(self, x: Shaped, y: Shaped) -> tuple[Spec, Spec]:
        same_dtype(self, x, y)
        _check_shape(self, "y", y, x.shape)
        return Spec(x.shape, x.dtype), Spec((2,), INT64)

    def advance(self, x: Array, y: Array) -> int:
        return self._dropout.advance(x)

    def forward(self, on: Arithmetic, x: Array, y: Array) -> tuple[Array, Array]:
        state = np.array([word % 2**64 for word in self.stream or (0, 0)], np.uint64)
        return on.round(self._dropped(on, x)) + y, state.view(INT64)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        # A choice, not a product: unlike dropout's, it gives 0 for a dropped infinity.
        return self._dropped(on, dy), dy

    def _dropped(self, on: Arithmetic, x: Array) -> Array:
        if self.stream is None:
            return x if self.upscale_in_train else x * (1 - on.constant(self.p))
        return self._dropout.forward(on, x)[0]

    @property
    def _dropout(self) -> Dropout:
        return Dropout(self.stream, self.p, self.upscale_in_train)
