"""All the compiled kernels."""

from simamp.arithmetic.compiled.elementwise import adam, narrow_to_float16, widen_float16
from simamp.arithmetic.compiled.fused_product import fused_product
from simamp.arithmetic.compiled.products import Operands
from simamp.arithmetic.compiled.recipes import run_recipe
from simamp.arithmetic.compiled.trees import fused_chains

__all__ = [
    "Operands",
    "adam",
    "fused_chains",
    "fused_product",
    "narrow_to_float16",
    "run_recipe",
    "widen_float16",
]
