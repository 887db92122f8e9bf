"""Matrix products on a device: through Paddle's choice of compute type, or on the bare unit."""

from functools import reduce
from typing import Literal, cast

import numpy as np

from simamp.arithmetic.exact_product import exact_product
from simamp.arithmetic.formats import (
    BY_NAME,
    FLOAT16,
    FLOAT32,
    HALVES,
    MIN_EXPONENT,
    Array,
    DType,
    require_subnormals,
)
from simamp.arithmetic.int16_product import int16_product
from simamp.arithmetic.matrix_core import aligned_product, exact_steps_product, pairwise_product
from simamp.arithmetic.promotion import on_plain_arrays
from simamp.arithmetic.rounding import convert, round_to, round_to_tf32, truncate_to_tf32, widen
from simamp.arithmetic.tensor_core import tensor_core_product
from simamp.device.device import Device
from simamp.device.schema import MatrixUnit, UnitInput
from simamp.errors import InputError, UnsupportedError


def unit_product(found: Device, a: Array, b: Array, c: Array | None = None) -> Array:
    """What `simamp.mma` computes."""
    require_subnormals()
    a, b = np.asarray(a), np.asarray(b)
    c = np.zeros((), FLOAT32) if c is None else np.asarray(c)
    batch = _checked_batch(a, b, c)
    if batch != np.broadcast_shapes(a.shape[:-2], b.shape[:-2]):  # c has axes of its own.
        a = np.broadcast_to(a, (*batch, *a.shape[-2:]))

    unit = found.hardware.matrix_unit
    if unit.model == "exact":
        wide = compute_product(found, "matmul", a.dtype, widen(a), widen(b), widen(c), c.dtype)
        return convert(wide, c.dtype)
    inputs = "tf32" if a.dtype == FLOAT32 else a.dtype.name
    if inputs not in unit.step:
        raise UnsupportedError(
            f"the matrix unit of {found.name} takes {' and '.join(unit.step)}, not {inputs}."
        )
    return convert(_on_unit(unit, inputs, widen(a), widen(b), widen(c), c.dtype), c.dtype)


@on_plain_arrays
def compute_product(
    device: Device,
    kind: Literal["matmul", "conv"],
    dtype: DType,
    a: Array,
    b: Array,
    c: Array | None = None,
    accumulator: DType = FLOAT32,
) -> Array:
    """``a @ b + c`` as Paddle computes it for tensors of `dtype`, given and returned as float32."""
    name = dtype.name
    compute = getattr(getattr(device.paddle, kind), name)
    if compute == "none":
        raise ValueError(f"(InvalidArgument) {device.name} has no {name} {kind}.")
    if compute == "int16":
        return round_to(int16_product(a, b, c), accumulator)
    if compute == "tf32":
        a, b = round_to_tf32(a), round_to_tf32(b)
    elif compute != name:
        a, b = round_to(a, BY_NAME[compute]), round_to(b, BY_NAME[compute])

    unit = device.hardware.matrix_unit
    if unit.split_k == 1:
        return _on_unit(unit, compute, a, b, c, accumulator)
    stored = dtype if unit.partial_sums == "tensor-dtype" else FLOAT32
    parts = zip(
        np.array_split(a, unit.split_k, -1), np.array_split(b, unit.split_k, -2), strict=True
    )
    sums = (round_to(_on_unit(unit, compute, *part, None, accumulator), stored) for part in parts)
    with np.errstate(all="ignore"):
        return reduce(np.add, sums) if c is None else reduce(np.add, sums, c)


def _on_unit(
    unit: MatrixUnit, name: str, a: Array, b: Array, c: Array | None, accumulator: DType
) -> Array:
    """On the matrix unit if it takes inputs of this type, and exactly if it does not."""
    inputs = cast(UnitInput, name)
    stored = FLOAT16 if inputs == "float16" else FLOAT32
    if unit.flush_subnormals and (unit.model == "exact" or inputs in unit.step):
        a, b = _flushed(a, stored), _flushed(b, stored)
        c = None if c is None else _flushed(c, FLOAT32)
    if unit.model == "exact" or inputs not in unit.step:
        return exact_product(a, b, c, accumulator=accumulator)
    step, bits = unit.step[inputs], unit.fraction_bits
    if unit.model == "nvidia":
        return tensor_core_product(
            a, b, c, inputs=inputs, step=step, fraction_bits=bits, accumulator=accumulator
        )
    if accumulator != FLOAT32:
        raise UnsupportedError(
            f"a {unit.model} matrix unit accumulates only in float32, not in {accumulator}."
        )
    if inputs == "tf32":
        a, b = truncate_to_tf32(a), truncate_to_tf32(b)
    if unit.model == "cdna1":
        return exact_steps_product(a, b, c, step=step)
    if unit.model == "cdna2":
        return pairwise_product(a, b, c, step=step, flushes=unit.flush_subnormals)
    return aligned_product(
        a, b, c, step=step, fraction_bits=bits, min_exponent=MIN_EXPONENT[stored]
    )


def _flushed(x: Array, dtype: DType) -> Array:
    """A unit reads every subnormal, and -0, as +0."""
    return np.where(np.abs(x) < 2.0 ** MIN_EXPONENT[dtype], 0, x)


def _checked_batch(a: Array, b: Array, c: Array) -> tuple[int, ...]:
    if a.dtype != b.dtype or a.dtype not in HALVES | {FLOAT32}:
        raise InputError(
            f"mma: a is {a.dtype} and b is {b.dtype}. Make both float16, bfloat16 or float32."
        )
    if c.dtype not in (FLOAT32, FLOAT16):
        raise InputError(f"mma: c is {c.dtype}. Make it float32 or float16.")
    shapes = f"mma: a is {a.shape}, b is {b.shape} and c is {c.shape}."
    if a.ndim < 2 or b.ndim < 2 or a.shape[-1] != b.shape[-2]:
        raise InputError(f"{shapes} Make a (..., M, K) and b (..., K, N).")
    try:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2], c.shape[:-2])
        np.broadcast_to(c, (*batch, a.shape[-2], b.shape[-1]))
    except ValueError:
        raise InputError(f"{shapes} Make them broadcast to one (..., M, N).") from None
    return batch
