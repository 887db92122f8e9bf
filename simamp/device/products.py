"""Matrix products on a device: through Paddle's choice of compute type, or on the bare unit."""

from functools import partial, reduce
from typing import Literal, cast

import numpy as np

from simamp.arithmetic.exact_product import exact_product
from simamp.arithmetic.formats import (
    BY_NAME,
    FLOAT16,
    FLOAT32,
    HALVES,
    MIN_EXPONENT,
    NAMES,
    Array,
    DType,
    require_subnormals,
)
from simamp.arithmetic.fused_product import fused_product
from simamp.arithmetic.int16_product import int16_product
from simamp.arithmetic.matrix_core import aligned_product, exact_steps_product, pairwise_product
from simamp.arithmetic.plan import Plan, carry_out
from simamp.arithmetic.promotion import on_plain_arrays
from simamp.arithmetic.rounding import convert, round_to, round_to_tf32, truncate_to_tf32, widen
from simamp.arithmetic.tensor_core import tensor_core_product
from simamp.device.device import Device
from simamp.device.evidence import Grade, weakest
from simamp.device.gemm import Gemm
from simamp.device.schema import Hardware, UnitInput
from simamp.errors import InputError, UnsupportedError

# Products to one instruction. A plan with this step takes whatever steps the unit makes of them.
_WHOLE_INSTRUCTION = 16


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
    inputs = "tf32" if a.dtype == FLOAT32 else NAMES[a.dtype]
    if inputs not in unit.step:
        raise UnsupportedError(
            f"the matrix unit of {found.name} takes {' and '.join(unit.step)}, not {inputs}."
        )
    wide = _chain(found.hardware, inputs, widen(a), widen(b), widen(c), accumulator=c.dtype)
    return convert(wide, c.dtype)


def choose_plan(
    device: Device, dtype: DType, gemm: Gemm, accumulator: DType
) -> tuple[Plan | None, Grade]:
    """The library's plan, or None to leave it to `compute_product`; and the evidence for that."""
    types, unit = device.paddle.matmul, device.hardware.matrix_unit
    compute = getattr(types, NAMES[dtype])
    if unit.split_k > 1 or accumulator != FLOAT32 or compute in ("int16", "none"):
        return None, "assumed"
    plan, is_guess = device.plans.choose(compute, gemm)
    is_off_unit = compute == "float32" and not unit.flush_subnormals
    return plan, weakest(
        device.hardware.products.evidence,
        "measured" if is_off_unit else unit.evidence,
        "assumed" if types.evidence == "assumed" else "guessed" if is_guess else "measured",
    )


@on_plain_arrays
def planned_product(
    device: Device, plan: Plan, dtype: DType, a: Array, b: Array, bias: Array | None
) -> Array:
    compute = getattr(device.paddle.matmul, NAMES[dtype])
    a, b = _converted(a, dtype, compute), _converted(b, dtype, compute)
    return carry_out(plan, a, b, bias, dtype, partial(_chain, device.hardware, compute))


def chain_of(device: Device, dtype: DType, a: Array, b: Array, c: Array | None, step: int) -> Array:
    """The `Chain` that carries out the plans for tensors of `dtype`."""
    compute = getattr(device.paddle.matmul, NAMES[dtype])
    a, b = _converted(a, dtype, compute), _converted(b, dtype, compute)
    return _chain(device.hardware, compute, a, b, c, step)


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
    name = NAMES[dtype]
    compute = getattr(getattr(device.paddle, kind), name)
    if compute == "none":
        raise ValueError(f"(InvalidArgument) {device.name} has no {name} {kind}.")
    if compute == "int16":
        return round_to(int16_product(a, b, c), accumulator)
    a, b = _converted(a, dtype, compute), _converted(b, dtype, compute)

    unit = device.hardware.matrix_unit
    chain = partial(_chain, device.hardware, compute, accumulator=accumulator)
    if unit.split_k == 1:
        return chain(a, b, c)
    stored = dtype if unit.partial_sums == "tensor-dtype" else FLOAT32
    parts = zip(
        np.array_split(a, unit.split_k, -1), np.array_split(b, unit.split_k, -2), strict=True
    )
    sums = (round_to(chain(*part, None), stored) for part in parts)
    with np.errstate(all="ignore"):
        return reduce(np.add, sums) if c is None else reduce(np.add, sums, c)


def _converted(x: Array, dtype: DType, compute: str) -> Array:
    if compute == "tf32":
        return round_to_tf32(x)
    return x if compute == NAMES[dtype] else round_to(x, BY_NAME[compute])


def _chain(
    hardware: Hardware,
    name: str,
    a: Array,
    b: Array,
    c: Array | None,
    step: int = _WHOLE_INSTRUCTION,
    *,
    accumulator: DType = FLOAT32,
) -> Array:
    """One running sum along K: on the matrix unit if it takes these inputs and `step` is over 1."""
    unit, inputs = hardware.matrix_unit, cast(UnitInput, name)
    stored = FLOAT16 if inputs == "float16" else FLOAT32
    if unit.flush_subnormals and (unit.model == "exact" or inputs in unit.step):
        a, b = _flushed(a, stored), _flushed(b, stored)
        c = None if c is None else _flushed(c, FLOAT32)
    if unit.model == "exact" or inputs not in unit.step or step == 1:
        if hardware.products.scalar_units == "fused" and accumulator == FLOAT32:
            return fused_product(a, b, c)
        return exact_product(a, b, c, accumulator=accumulator)
    step = unit.step[inputs] if step >= _WHOLE_INSTRUCTION else min(step, unit.step[inputs])
    bits = unit.fraction_bits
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
