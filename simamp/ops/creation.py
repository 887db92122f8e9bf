"""Ops that make a tensor from attributes, and those that copy or cast one."""

import math

import numpy as np

from simamp.arithmetic.formats import BOOL, FLOAT32, FLOAT64, FLOATS, INT64, Array, DType
from simamp.arithmetic.rounding import convert
from simamp.device import Arithmetic
from simamp.engine.op import UNKNOWN, Checked, Op, Shape, Shaped, Spec
from simamp.ops.shapes import Elementwise, is_index


class Source(Op):
    """Makes a tensor from nothing."""

    differentiable = 0
    shape: Shape
    dtype: DType

    def infer(self) -> Spec:
        if any(n < 0 for n in self.shape):
            raise self.invalid(f"the shape {list(self.shape)} has a negative dimension.")
        return Spec(self.shape, self.dtype)

    def kernel_dtype(self) -> DType:
        return self.dtype


def filled(shape: Shape, value: float, dtype: DType) -> Array:
    exact = np.asarray(value, FLOAT64 if dtype in FLOATS else None)
    return np.full(shape, convert(exact, dtype))


class Full(Source):
    name = "fill_constant"
    phi_name = "full"
    checked = Checked.OUTSIDE_BACKWARD
    value: float

    def forward(self, on: Arithmetic) -> Array:
        return filled(self.shape, self.value, self.dtype)


class Fill(Full):
    """The same, as Paddle counts it when it initializes a variable."""

    name = "full_"

    @property
    def kernel_name(self) -> str:
        return Full.name


class FullWithTensor(Op):
    """Tensors give the value and then, in order, each size that `shape` leaves unknown."""

    name = "full_with_tensor"
    moves_data = True
    differentiable = 0
    amp_inputs = 0
    shape_depends_on_values = True
    shape: Shape
    dtype: DType

    @property
    def kernel_name(self) -> str:
        return Full.name

    def kernel_dtype(self, *inputs: Shaped) -> DType:
        return self.dtype

    def infer(self, value: Shaped, *sizes: Shaped) -> Spec:
        if any(math.prod(x.shape) != 1 for x in (value, *sizes)):
            raise self.invalid("the value and each size must have one element.")
        for size in sizes:
            is_index(self, size)
        return Spec(self.shape, self.dtype)

    def forward(self, on: Arithmetic, value: Array, *sizes: Array) -> Array:
        given = iter(sizes)
        shape = tuple(next(given).item() if n == UNKNOWN else n for n in self.shape)
        if any(n < 0 for n in shape):
            raise self.invalid(f"the shape {list(shape)} has a negative dimension.")
        return np.full(shape, convert(value.reshape(()), self.dtype))


class FullLike(Op):
    name = "fill_any_like"
    phi_name = "full_like"
    moves_data = True
    differentiable = 0
    value: float
    dtype: DType

    def infer(self, x: Shaped) -> Spec:
        return Spec(x.shape, self.dtype)

    def kernel_dtype(self, x: Shaped) -> DType:
        return self.dtype

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return filled(x.shape, self.value, self.dtype)


class Range(Source):
    name = "range"
    phi_name = "arange"
    start: float
    step: float

    def forward(self, on: Arithmetic) -> Array:
        steps = np.arange(self.shape[0], dtype=on.constant(0).dtype)
        return on.constant(self.start) + on.constant(self.step) * steps


class Linspace(Source):
    name = "linspace"
    start: float
    stop: float

    def forward(self, on: Arithmetic) -> Array:
        """Each half counts from its own end, so that both ends are exact."""
        (count,) = self.shape
        start, stop = float(on.constant(self.start)), float(on.constant(self.stop))
        step, index = (stop - start) / max(count - 1, 1), np.arange(count)
        from_start = index < max(count // 2, 1)
        return np.where(from_start, start + step * index, stop - step * (count - 1 - index))


class Logspace(Linspace):
    name = "logspace"
    base: float

    def forward(self, on: Arithmetic) -> Array:
        dtype = FLOAT64 if self.dtype == FLOAT64 else FLOAT32
        return on.power(np.asarray(self.base, dtype), super().forward(on).astype(dtype))


class Eye(Source):
    name = "eye"

    def forward(self, on: Arithmetic) -> Array:
        return np.eye(*self.shape, dtype=FLOAT32)


class OneHot(Op):
    name = "one_hot_v2"
    classes: int

    def infer(self, x: Shaped) -> Spec:
        is_index(self, x)
        return Spec((*x.shape, self.classes), FLOAT32)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        if np.any((x < 0) | (x >= self.classes)):
            raise self.invalid(f"an index is outside the range [0, {self.classes}).")
        return x[..., None] == np.arange(self.classes)


class Measure(Op):
    """Reads nothing but the shape."""

    moves_data = True
    differentiable = 0

    @property
    def kernel_name(self) -> None:
        return None


class ShapeOf(Measure):
    name = "shape64"

    def infer(self, x: Shaped) -> Spec:
        return Spec((len(x.shape),), INT64)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.array(x.shape, INT64)


class Size(Measure):
    name = "size"
    phi_name = "numel"

    def infer(self, x: Shaped) -> Spec:
        return Spec((), INT64)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.array(math.prod(x.shape), INT64)


class IsEmpty(Op):
    name = "is_empty"
    moves_data = True

    def infer(self, x: Shaped) -> Spec:
        return Spec((), BOOL)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.asarray(x.size == 0)


class Assign(Elementwise):
    name = "assign"
    moves_data = True

    @property
    def kernel_name(self) -> None:
        return None

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return x

    def reverse(self, x: Shaped) -> Op:
        return self


class Cast(Op):
    name = "cast"
    moves_data = True
    amp_inputs = 0
    dtype: DType

    @property
    def kernel_name(self) -> None:
        """Every device can hold and cast every dtype."""
        return None

    def infer(self, x: Shaped) -> Spec:
        return Spec(x.shape, self.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return on.cast(x, self.dtype)

    def reverse(self, x: Shaped) -> Op:
        return Cast(x.dtype)
