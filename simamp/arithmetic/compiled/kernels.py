"""All the compiled kernels. This module is what implements `CompiledKernels`."""

from simamp.arithmetic.compiled.chains import chains
from simamp.arithmetic.compiled.elementwise import (
    narrow_to_bfloat16,
    narrow_to_float16,
    widen_float16,
)
from simamp.arithmetic.compiled.fused_product import fused_product
from simamp.arithmetic.compiled.products import pack_operands
from simamp.arithmetic.compiled.random import encrypt, sines_and_cosines
from simamp.arithmetic.compiled.recipes import run_recipe
from simamp.arithmetic.compiled.trees import fused_chains, tree

__all__ = [
    "chains",
    "encrypt",
    "fused_chains",
    "fused_product",
    "narrow_to_bfloat16",
    "narrow_to_float16",
    "pack_operands",
    "run_recipe",
    "sines_and_cosines",
    "tree",
    "widen_float16",
]
