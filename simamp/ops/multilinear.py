"""The rarer products: scaled, chained, bilinear, Kronecker's and the cross product."""

import math
from functools import cache
from itertools import pairwise
from typing import ClassVar

import numpy as np

from simamp.arithmetic.factors import transposed
from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.products import Matmul
from simamp.ops.shapes import broadcast, has_rank, one_axis, same_dtype, unbroadcast


class AddMatmul(Op):
    """beta * c + alpha * (a @ b), rounded once. If beta is 0, c is not read."""

    name = "addmm"
    rank: ClassVar[int] = 2
    beta: float
    alpha: float

    def infer(self, c: Shaped, a: Shaped, b: Shaped) -> Spec:
        same_dtype(self, c, a, b)
        has_rank(self, a, self.rank)
        has_rank(self, b, self.rank)
        if a.shape[:-2] + a.shape[-1:] != b.shape[:-1]:
            raise self.invalid(f"{list(a.shape)} and {list(b.shape)} cannot be multiplied.")
        shape = (*a.shape[:-1], b.shape[-1])
        if broadcast(self, shape, c.shape) != shape:
            raise self.invalid(f"{list(c.shape)} cannot be added to a product of {list(shape)}.")
        return Spec(shape, c.dtype)

    def forward(self, on: Arithmetic, c: Array, a: Array, b: Array) -> Array:
        product = on.constant(self.alpha) * on.product("matmul", a, b)
        return product + on.constant(self.beta) * c if self.beta else product

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        of_product = Saved(saved.inputs[1:], saved.outputs, saved.wanted[1:])
        gradients = unbroadcast(on, dy, saved.shape()), *Matmul().backward(on, dy, of_product)
        return tuple(
            None if gradient is None else on.round(gradient) * factor
            for gradient, factor in zip(gradients, (self.beta, self.alpha, self.alpha), strict=True)
        )


class AddBmm(AddMatmul):
    name = "baddbmm"
    rank = 3


class MultiDot(Op):
    """Grouped for the fewest multiplications. The first and the last may be vectors."""

    name = "multi_dot"

    def infer(self, *xs: Shaped) -> Spec:
        if len(xs) < 2:
            raise self.invalid(f"it needs two inputs or more, not {len(xs)}.")
        for index, x in enumerate(xs):
            has_rank(self, x, *((1, 2) if index in (0, len(xs) - 1) else (2,)))
        same_dtype(self, *xs)
        if any(a.shape[-1] != b.shape[0] for a, b in pairwise(xs)):
            raise self.invalid(f"the shapes {[list(x.shape) for x in xs]} cannot be multiplied.")
        return Spec(xs[0].shape[:-1] + xs[-1].shape[1:], xs[0].dtype)

    def forward(self, on: Arithmetic, *xs: Array) -> Array:
        return _product(on, _matrices(*xs)).reshape(self.infer(*xs).shape)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, ...]:
        def gradients(matrices: list[Array], dy: Array) -> list[Array]:
            if len(matrices) == 1:
                return [dy]
            left, right = _cheapest_halves(matrices)
            by_left = _product(on, [dy, transposed(_product(on, right))])
            by_right = _product(on, [transposed(_product(on, left)), dy])
            return gradients(left, by_left) + gradients(right, by_right)

        matrices = _matrices(*map(saved.input, range(len(saved.inputs))))
        found = gradients(matrices, dy.reshape(len(matrices[0]), matrices[-1].shape[1]))
        return tuple(gradient.reshape(saved.shape(index)) for index, gradient in enumerate(found))


def _matrices(*xs: Array) -> list[Array]:
    return [np.atleast_2d(xs[0]), *xs[1:-1], xs[-1][:, None] if xs[-1].ndim == 1 else xs[-1]]


def _product(on: Arithmetic, matrices: list[Array]) -> Array:
    if len(matrices) == 1:
        return matrices[0]
    left, right = _cheapest_halves(matrices)
    return on.round(on.product("matmul", _product(on, left), _product(on, right)))


def _cheapest_halves(matrices: list[Array]) -> tuple[list[Array], list[Array]]:
    sides = [len(matrices[0]), *(matrix.shape[1] for matrix in matrices)]

    @cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """The multiplications that this run takes, and where to cut it."""
        costs = (
            (
                cheapest(start, k)[0]
                + cheapest(k, stop)[0]
                + sides[start] * sides[k] * sides[stop],
                k,
            )
            for k in range(start + 1, stop)
        )
        return min(costs, default=(0, stop))

    cut = cheapest(0, len(matrices))[1]
    return matrices[:cut], matrices[cut:]


class Bilinear(Op):
    """For each row of x and y, and each matrix w of the weight: x @ w @ y, plus a bias."""

    name = "bilinear_tensor_product"
    phi_name = "bilinear"

    def infer(self, x: Shaped, y: Shaped, weight: Shaped, bias: Shaped | None) -> Spec:
        same_dtype(self, x, y, weight, bias)
        has_rank(self, x, 2)
        has_rank(self, weight, 3)
        outputs, left, right = weight.shape
        if (x.shape[1], y.shape) != (left, (x.shape[0], right)):
            shapes = ", ".join(str(list(each.shape)) for each in (x, y, weight))
            raise self.invalid(f"the inputs and the weight have shapes {shapes}, which do not fit.")
        if bias is not None and bias.shape != (1, outputs):
            raise self.invalid(f"the bias needs shape [1, {outputs}], not {list(bias.shape)}.")
        return Spec((x.shape[0], outputs), x.dtype)

    def forward(
        self, on: Arithmetic, x: Array, y: Array, weight: Array, bias: Array | None
    ) -> Array:
        forms = on.sum(on.product("matmul", x, weight) * y, (2,)).T
        return forms if bias is None else forms + bias

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, ...]:
        x, y, weight = map(saved.input, range(3))
        scaled_x, scaled_y = dy.T[..., None] * x, dy.T[..., None] * y
        return (
            on.sum(on.product("matmul", scaled_y, transposed(weight)), (0,)),
            on.sum(on.product("matmul", scaled_x, weight), (0,)),
            on.product("matmul", transposed(scaled_x), y),
            on.sum(dy, (0,), keepdims=True),
        )


class Kron(Op):
    name = "kron"

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        same_dtype(self, a, b)
        return Spec(tuple(map(math.prod, self._pairs(a.shape, b.shape))), a.dtype)

    def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
        return np.multiply(*self._interleaved(a, b)).reshape(self.infer(a, b).shape)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        a, b = self._interleaved(saved.x, saved.input(1))
        dy = dy.reshape(np.broadcast_shapes(a.shape, b.shape))
        return (
            unbroadcast(on, on.round(dy * b), a.shape).reshape(saved.shape(0)),
            unbroadcast(on, on.round(dy * a), b.shape).reshape(saved.shape(1)),
        )

    def _pairs(self, a: Shape, b: Shape) -> list[tuple[int, int]]:
        return list(zip((1,) * (len(b) - len(a)) + a, (1,) * (len(a) - len(b)) + b, strict=True))

    def _interleaved(self, a: Array, b: Array) -> tuple[Array, Array]:
        pairs = self._pairs(a.shape, b.shape)
        return (
            a.reshape([n for outer, _ in pairs for n in (outer, 1)]),
            b.reshape([n for _, inner in pairs for n in (1, inner)]),
        )


class Cross(Op):
    name = "cross"
    #: None for the first of length 3.
    axis: int | None

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        same_dtype(self, a, b)
        if a.shape != b.shape or 3 not in a.shape or a.shape[self._axis(a.shape)] != 3:
            shapes = f"{list(a.shape)} and {list(b.shape)}"
            raise self.invalid(f"it needs one shape, of length 3 along the axis, not {shapes}.")
        return Spec(a.shape, a.dtype)

    def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
        axis = self._axis(a.shape)
        return np.roll(a * np.roll(b, -1, axis) - np.roll(a, -1, axis) * b, -1, axis)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        return self.forward(on, saved.input(1), dy), self.forward(on, dy, saved.x)

    def _axis(self, shape: Shape) -> int:
        return shape.index(3) if self.axis is None else one_axis(self, self.axis, len(shape))
