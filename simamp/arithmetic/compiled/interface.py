"""What the compiled kernels offer. This can be imported without numba, and they cannot."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from simamp.arithmetic.formats import Array, DType

#: `nvidia` is for moderate magnitudes, and `nvidia-wide` for any. The rest are AMD's.
UnitModel = Literal["nvidia", "nvidia-wide", "cdna1", "cdna2", "cdna3"]


class Span(NamedTuple):
    """The exponents of an operand's values that are not zero. 128 means an infinity or a NaN."""

    lowest: int
    highest: int


class PackedOperands(Protocol):
    """Both operands of a product, laid out for a matrix unit."""

    @property
    def spans(self) -> tuple[Span, Span]: ...

    @property
    def are_finite(self) -> bool: ...

    @property
    def spread(self) -> int:
        """How far apart the exponents of two products can lie."""

    def product(self, model: UnitModel, c: Array, fraction_bits: int = 0, floor: int = 0) -> Array:
        """``a @ b + c``. A step aligns its terms to an exponent of at least `floor`."""


class CompiledKernels(Protocol):
    """Each gives the bits of the numpy code that it names."""

    def widen_float16(self, x: Array) -> Array:
        """`rounding.widen`"""

    def narrow_to_float16(self, x: Array) -> Array:
        """`rounding.narrow`"""

    def narrow_to_bfloat16(self, x: Array) -> Array:
        """`rounding.narrow`"""

    def pack_operands(self, a: Array, b: Array, step: int, min_exponent: int) -> PackedOperands:
        """For `tensor_core` and `matrix_core`, from (G, M, K) and (G, K, N)."""

    def fused_product(self, a: Array, b: Array, c: Array) -> Array:
        """`fused_product`, of (G, M, K), (G, K, N) and (G, M, N)."""

    def chains(self, a: Array, b: Array, rows: Array, dtype: DType) -> Array:
        """`chains`"""

    def fused_chains(self, a: Array, b: Array, start: Array, run: int) -> Array:
        """`cuda.trees.Deal.fused_chain`. It may write to `start`."""

    def tree(self, x: Array, of_neighbours: bool) -> Array:
        """`cuda.trees.pairs`, or else `cuda.trees.fold`"""

    def encrypt(self, keys: Array, draw: np.uint64, threads: Array, words: Array) -> None:
        """`cuda.generators._encrypt`"""

    def sines_and_cosines(self, angles: Array, table: Array) -> Array:
        """`cuda.circle.sine_and_cosine`"""

    def run_recipe(
        self,
        recipe: Callable[..., Array | tuple[Array, ...]],
        options: dict[str, bool],
        operands: Sequence[Array],
        count: int,
        shape: tuple[int, ...],
    ) -> Sequence[Array]:
        """`lanes.evaluate_all`. It compiles `recipe` itself, so a formula is written once."""
