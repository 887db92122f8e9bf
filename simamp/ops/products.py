"""Matrix products, forward and backward, on the device's model."""

import math

import numpy as np

from simamp.arithmetic.formats import FLOAT32, Array
from simamp.device import Arithmetic
from simamp.device.gemm import Factor, Gemm, gemm_of, gemv_of
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.binary import ADD
from simamp.ops.shapes import broadcast, differ, has_rank, same_dtype, unbroadcast

_VECTORS = "that a routine for vectors has the plan for matrices"


class Matmul(Op):
    name = "matmul_v2"
    exact_on_integers = True
    transpose_x: bool = False
    transpose_y: bool = False

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        same_dtype(self, a, b)
        if not a.shape or not b.shape:
            raise self.invalid("the inputs need at least one dimension.")
        left = _swapped(a.shape, self.transpose_x)
        right = _swapped(b.shape, self.transpose_y)
        if left[-1] != right[-2 if len(right) > 1 else 0]:
            raise self.invalid(f"the shapes {list(left)} and {list(right)} cannot be multiplied.")
        columns = right[-1:] if len(right) > 1 else ()
        return Spec((*broadcast(self, left[:-2], right[:-2]), *left[-2:-1], *columns), a.dtype)

    def multiplications(self, result: Shaped, a: Shaped, b: Shaped) -> int:
        return math.prod(result.shape) * _swapped(a.shape, self.transpose_x)[-1]

    def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
        left, right = self._factors(a, b)
        if a.ndim > 1 and b.ndim > 1:
            asked = gemm_of(left, right)
        else:
            asked = gemv_of(left if b.ndim == 1 else right.turned)
            if on.dtype == FLOAT32 or a.ndim == b.ndim:
                on.rests_on("guessed", _VECTORS)
        product = on.product("matmul", *self.matrices(a, b), asked=asked)
        return product.reshape(self.infer(a, b).shape)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        a, b = self.matrices(saved.x, saved.input(1))
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        dy = dy.reshape(*batch, a.shape[-2], b.shape[-1])
        for_a, for_b = self._gradient_calls(*self._factors(saved.x, saved.input(1)), dy.shape)
        if min(saved.x.ndim, saved.input(1).ndim) == 1:
            on.rests_on("guessed", _VECTORS)
        da = db = None
        if saved.wanted[0]:
            da = _over_batch(on, on.product("matmul", dy, _transposed(b), asked=for_a), a.shape)
            da = (_transposed(da) if self.transpose_x else da).reshape(saved.shape(0))
        if saved.wanted[1]:
            if b.ndim == 2:  # Paddle folds the batch into the rows, so this is one long product.
                a, dy = _rows(a), _rows(dy)
            db = _over_batch(on, on.product("matmul", _transposed(a), dy, asked=for_b), b.shape)
            db = (_transposed(db) if self.transpose_y else db).reshape(saved.shape(1))
        return da, db

    @staticmethod
    def _gradient_calls(a: Factor, b: Factor, shape: Shape) -> tuple[Gemm, Gemm]:
        """Paddle asks for a gradient as it is stored, but in like batches transposes some after."""
        dy = Factor(shape)
        transposes_after = b.is_transposed and a.shape[:-2] == b.shape[:-2] != ()
        for_a = gemm_of(dy, b.turned, turned=a.is_transposed and not transposes_after)
        if len(b.shape) == 2 < len(a.shape):
            rows = math.prod(shape[:-1])
            a, dy = Factor((rows, a.shape[-1])), Factor((rows, shape[-1]))
        return for_a, gemm_of(a.turned, dy, turned=b.is_transposed and not transposes_after)

    def _factors(self, a: Array, b: Array) -> tuple[Factor, Factor]:
        left, right = self.matrices(a, b)
        return (
            Factor(left.shape, self.transpose_x and a.ndim > 1),
            Factor(right.shape, self.transpose_y and b.ndim > 1),
        )

    def matrices(self, a: Array, b: Array) -> tuple[Array, Array]:
        return (
            a[None] if a.ndim == 1 else _transposed(a) if self.transpose_x else a,
            b[:, None] if b.ndim == 1 else _transposed(b) if self.transpose_y else b,
        )


class Bmm(Matmul):
    name = "bmm"

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        has_rank(self, a, 3)
        has_rank(self, b, 3)
        if differ(a.shape[0], b.shape[0]):
            paddle_rejects(self.invalid("Input(X) and Input(Y) must have the same batch size."))
        return super().infer(a, b)


class Mv(Matmul):
    name = "mv"

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        has_rank(self, a, 2)
        has_rank(self, b, 1)
        return super().infer(a, b)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        of_matrix = Saved(saved.inputs, saved.outputs, (saved.wanted[0], False))
        da, _ = super().backward(on, dy, of_matrix)
        return da, Matmul(transpose_x=True).forward(on, saved.x, dy) if saved.wanted[1] else None


class Dot(Op):
    """Of two vectors, or of two matrices row by row. It is a sum, and uses no matrix unit."""

    name = "dot"

    def infer(self, x: Shaped, y: Shaped) -> Spec:
        same_dtype(self, x, y)
        if x.shape != y.shape or len(x.shape) not in (1, 2):
            shapes = f"{list(x.shape)} and {list(y.shape)}"
            raise self.invalid(f"the inputs need one shape, of 1 or 2 dimensions, not {shapes}.")
        return Spec(x.shape[:-1], x.dtype)

    def forward(self, on: Arithmetic, x: Array, y: Array) -> Array:
        return on.sum(x * y, (x.ndim - 1,))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        return dy[..., None] * saved.input(1), dy[..., None] * saved.x


class Linear(Op):
    """x @ weight + bias, with the bias added before the one rounding."""

    name = "linear_v2"
    exact_on_integers = True
    phi_name = "linear_v2"
    replaces = (Matmul, type(ADD))

    def infer(self, x: Shaped, weight: Shaped, bias: Shaped) -> Spec:
        same_dtype(self, x, weight, bias)
        has_rank(self, weight, 2)
        if x.shape[-1:] != weight.shape[:1] or bias.shape not in (weight.shape[1:], (1,), ()):
            shapes = ", ".join(str(list(each.shape)) for each in (x, weight, bias))
            raise self.invalid(
                f"the input, weight and bias have shapes {shapes}, which do not fit."
            )
        return Spec((*x.shape[:-1], weight.shape[1]), x.dtype)

    def multiplications(self, result: Shaped, x: Shaped, *parameters: Shaped) -> int:
        return math.prod(result.shape) * x.shape[-1]

    def forward(self, on: Arithmetic, x: Array, weight: Array, bias: Array) -> Array:
        # Where K or N is 1, Paddle calls addmm.
        asked = Gemm(
            "NN" if 1 in weight.shape else "linear", 1, math.prod(x.shape[:-1]), *weight.shape
        )
        y = on.product("matmul", np.atleast_2d(x), weight, bias=bias, asked=asked)
        return y.reshape(*x.shape[:-1], weight.shape[1])

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        bias = unbroadcast(on, dy, saved.shape(2)) if saved.wanted[2] else None
        return *Matmul().backward(on, dy, saved), bias


class Einsum(Op):
    """One or two operands with a letter for each axis. A letter that repeats means a diagonal."""

    name = "einsum"
    terms: tuple[str, ...]
    result: str

    def infer(self, *operands: Shaped) -> Spec:
        same_dtype(self, *operands)
        lengths = self._lengths(*operands)
        return Spec(tuple(lengths[letter] for letter in self.result), operands[0].dtype)

    def multiplications(self, result: Shaped, *operands: Shaped) -> int:
        return (len(operands) - 1) * math.prod(self._lengths(*operands).values())

    def forward(self, on: Arithmetic, *operands: Array) -> Array:
        named = [*zip(self.terms, operands, strict=True)]
        return _contract(on, named, self.result, self._lengths(*operands))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, ...]:
        lengths = self._lengths(*saved.inputs)
        named = [(term, saved.input(index)) for index, term in enumerate(self.terms)]
        grads = []
        for index, (term, x) in enumerate(named):
            others = [*named[:index], (self.result, dy), *named[index + 1 :]]
            gradient = _contract(on, others, term, lengths, swapped=True)
            grads.append(unbroadcast(on, gradient, x.shape))
        return tuple(grads)

    def _lengths(self, *operands: Shaped) -> dict[str, int]:
        lengths: dict[str, int] = {}
        for term, operand in zip(self.terms, operands, strict=True):
            has_rank(self, operand, len(term))
            for letter, n in zip(term, operand.shape, strict=True):
                (lengths[letter],) = broadcast(self, (lengths.get(letter, 1),), (n,))
        return lengths


def _contract(
    on: Arithmetic,
    named: list[tuple[str, Array]],
    result: str,
    lengths: dict[str, int],
    *,
    swapped: bool = False,
) -> Array:
    """Letters that one operand alone has are summed first, and the rest is one batched product.

    Paddle copies both operands into place, and for a gradient takes them `swapped`.
    """
    named = [(_distinct(term), _diagonal(term, x)) for term, x in named]
    if result != _distinct(result):
        values = _contract(on, named, _distinct(result), lengths, swapped=swapped)
        whole = np.zeros([lengths[letter] for letter in result], values.dtype)
        _diagonal(result, whole)[...] = values
        return whole

    def arranged(term: str, x: Array, *groups: str) -> Array:
        """One axis for each group of letters."""
        kept = "".join(groups)
        x = np.broadcast_to(x, [lengths[letter] for letter in term])
        if summed := tuple(axis for axis, letter in enumerate(term) if letter not in kept):
            x = on.round(on.sum(x, summed))
        left = [letter for letter in term if letter in kept]
        x = x.transpose([left.index(letter) for letter in kept])
        return x.reshape([math.prod(lengths[letter] for letter in group) for group in groups])

    def letters(term: str, other: str, *, shared: bool, kept: bool) -> str:
        return "".join(c for c in term if (c in other) == shared and (c in result) == kept)

    if len(named) == 1:
        order = letters(named[0][0], "", shared=False, kept=True)
        product = arranged(*named[0], order)
    else:
        (first, a), (second, b) = named
        batch, depth = (letters(first, second, shared=True, kept=kept) for kept in (True, False))
        rows = letters(first, second, shared=False, kept=True)
        columns = letters(second, first, shared=False, kept=True)
        order = batch + rows + columns
        a, b = arranged(first, a, batch, rows, depth), arranged(second, b, batch, depth, columns)
        (groups, m, k), n = a.shape, b.shape[-1]
        asked = Gemm("NN", groups, n, k, m) if swapped else Gemm("NN", groups, m, k, n)
        product = on.product("matmul", a, b, asked=asked)
    order += "".join(letter for letter in result if letter not in order)
    given = {letter for term, _ in named for letter in term}
    product = product.reshape([lengths[letter] if letter in given else 1 for letter in order])
    product = product.transpose([order.index(letter) for letter in result])
    return np.broadcast_to(product, [lengths[letter] for letter in result])


def _distinct(term: str) -> str:
    return "".join(dict.fromkeys(term))


def _diagonal(term: str, x: Array) -> Array:
    """A view with one axis for each distinct letter."""
    return x if term == _distinct(term) else np.einsum(f"{term}->{_distinct(term)}", x)


def _swapped(shape: Shape, swap: bool) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2]) if swap and len(shape) > 1 else shape


def _transposed(x: Array) -> Array:
    return x.swapaxes(-1, -2)


def _rows(x: Array) -> Array:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _over_batch(on: Arithmetic, products: Array, shape: Shape) -> Array:
    """Each product of a broadcast batch is stored, and so rounded, before they are summed."""
    return products if products.shape == shape else unbroadcast(on, on.round(products), shape)
