"""CUDA's trigonometric functions and their inverses."""

from functools import cache

import numpy as np

from simamp.arithmetic.cuda import unit
from simamp.arithmetic.cuda.steps import FRACTION, INFINITY, NAN, ONE, ZERO, fma, polynomial, word
from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT32, INT64, Array
from simamp.arithmetic.lanes import amend, look_up

#: 2 / pi, to 192 bits.
_TWO_OVER_PI = 0xA2F9836E_4E441529_FC2757D1_F534DDC0_DB629599_3C439041
#: From here on, three floats do not hold enough of pi / 2.
_HUGE = 105615
#: pi / 2**65, but one float64 above the nearest. That decides a tie for eight inputs.
_RADIANS_PER_UNIT = float.fromhex("0x1.921fb54442d19p-64")

_SIN = (0xB94D4153, 0x3C0885E4, 0xBE2AAAA8)
_COS = (0x37CBAC00, 0xBAB607ED, 0x3D2AAABB, 0xBEFFFFFF, 0x3F800000)
_TAN = (0x3C190000, 0x3B560000, 0x3CC70000, 0x3D5B0000, 0x3E089438, 0x3EAAAA88)
_ASIN = (0x3D4DD2F7, 0x3C99CA97, 0x3D3F90E8, 0x3D993CCF, 0x3E2AAC04)
_ACOS = (0x3D10ECEF, 0x3C8B1ABB, 0x3CFC028C, 0x3D372139, 0x3D9993DB, 0x3E2AAAC6)
_ATAN = (
    0x3B2090AA, 0xBC6BE14F, 0x3D23397E, 0xBD948A7A, 0x3DD76B21, 0xBE111E88, 0x3E4CAF60, 0xBEAAAA27,
)  # fmt: skip
_ATAN2 = (
    0x3B33710B, 0xBC807748, 0x3D2CDAB2, 0xBD992D10, 0x3DD9EA6C, 0xBE117CB1, 0x3E4CBCE0, 0xBEAAAA7D,
)  # fmt: skip


def _reduced(x: Array) -> tuple[Array, Array]:
    """(k, r) with x = k * pi / 2 + r. Only the lowest two bits of k are right."""
    k = np.rint(x * word(0x3F22F983)) + 0
    r = fma(k, word(0xA7C234C5), fma(k, word(0xB3A22168), fma(k, word(0xBFC90FDA), x)))
    huge = np.abs(x) >= _HUGE
    quadrant = amend((k + np.float32(1.5 * 2**23)).view(INT32), huge, _huge_quadrant, x)
    return quadrant, amend(r, huge, _huge_remainder, x)


@cache
def _windows() -> tuple[Array, ...]:
    """For each exponent, the 128 bits of 2 / pi that matter, in pieces of 64, 32 and 32."""
    windows = [_TWO_OVER_PI << exponent >> 216 for exponent in range(256)]
    return tuple(
        np.array([(window >> low) % 2**width for window in windows], np.uint64).view(INT64)
        for low, width in ((64, 64), (32, 32), (0, 32))
    )


def _turns(x: Array) -> Array:
    """The fraction of |x| / (2 pi), in 64 bits."""
    pattern = x.view(INT32)
    significand = ((pattern & FRACTION) | (1 << 23)).astype(INT64)
    high, middle, low = (significand * look_up(part, pattern >> 23 & 255) for part in _windows())
    return high + ((middle + (low >> 32)) >> 32)


def _huge_quadrant(x: Array) -> Array:
    nearest = (((_turns(x) >> 61) + 1) >> 1).astype(INT32)
    return np.where(x < 0, -nearest, nearest)


def _huge_remainder(x: Array) -> Array:
    fraction = _turns(x) << 2
    sign = fraction >> 63
    r = ((fraction ^ sign).astype(FLOAT64) * _RADIANS_PER_UNIT).astype(FLOAT32)
    return np.where(np.abs(x) == INFINITY, NAN, np.where((sign < 0) == (x < 0), r, -r))


def _odd_series(x: Array, coefficients: tuple[int, ...]) -> Array:
    square = x * x
    return fma(square * polynomial(square, coefficients), x, x)


def _sine(quadrant: Array, r: Array) -> Array:
    square = r * r
    sine = fma(polynomial(square, _SIN), square * r + 0, r)
    y = np.where(quadrant & 1 == 0, sine, polynomial(square, _COS))
    return np.where(quadrant & 2 == 0, y, 0 - y)


def sin(x: Array) -> Array:
    return _sine(*_reduced(x))


def cos(x: Array) -> Array:
    quadrant, r = _reduced(x)
    return _sine(quadrant + 1, r)


def tan(x: Array) -> Array:
    quadrant, r = _reduced(x)
    square = r * r
    y = np.where(np.abs(r) == word(0x3A00B43C), r, fma(polynomial(square, _TAN), square * r, r))
    return np.where(quadrant & 1 == 0, y, unit.rcp(-y))


def _plus_right_angles(count: int, x: Array) -> Array:
    """The product of the two constants is pi / 2 to more bits than a float holds."""
    return fma(word(0x3F6EE581) * np.float32(count), word(0x3FD774EB), x)


def _folded(a: Array) -> tuple[Array, Array]:
    """Whether `a` is too near 1 for a series, and what to use: sqrt((1 - a) / 2), or else `a`."""
    half = fma(0.5, -a, 0.5)
    inverse = unit.rsqrt(half)
    root = half * inverse
    root = np.where(a == 1, ZERO, fma(root, fma(-root, inverse * 0.5, 0.5), root))
    far = a > word(0x3F0F5C29)
    return far, np.where(far, root, a)


def asin(x: Array) -> Array:
    far, t = _folded(np.abs(x))
    y = _odd_series(t, _ASIN)
    return np.copysign(np.where(far, _plus_right_angles(1, y * -2), y), x)


def acos(x: Array) -> Array:
    far, t = _folded(np.abs(x))
    y = _odd_series(np.copysign(t, x), _ACOS)
    doubled = 2 * np.where(x > 0, y, _plus_right_angles(1, y))
    return np.where(far, doubled, _plus_right_angles(1, -y))


def atan(x: Array) -> Array:
    a = np.abs(x)
    y = _odd_series(np.where(a > 1, unit.rcp(a), a), _ATAN)
    return np.copysign(np.where(a > 1, _plus_right_angles(1, -y), y), x)


def atan2(y: Array, x: Array) -> Array:
    rise, run = np.abs(y), np.abs(x)
    steep, left = rise > run, np.copysign(ONE, x) < 0
    t = _odd_series(np.where(steep, run / rise, rise / run), _ATAN2)
    shallow = np.where(left, _plus_right_angles(2, -t), t)
    angle = np.where(steep, _plus_right_angles(1, np.where(left, t, -t)), shallow)
    angle = np.where(rise == run, np.where(left, word(0x4016CBE4), word(0x3F490FDB)), angle)
    angle = np.where(rise + run == 0, np.where(left, word(0x40490FDB), ZERO), angle)
    return np.copysign(angle, y)
