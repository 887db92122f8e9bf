"""How Paddle's kernels on an H100 share a generator's words among threads, and make values of them.

Results are flat, and float32 unless `dtype` is float64. See "Random numbers" in docs/nvidia.md.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from simamp.arithmetic import elementary, special
from simamp.arithmetic.blocks import map_blocks
from simamp.arithmetic.compiled import compiled_kernels
from simamp.arithmetic.compiled.interface import CompiledKernels
from simamp.arithmetic.cuda.circle import sine_and_cosine, sines
from simamp.arithmetic.cuda.generators import MINSTD_MODULUS, minstd, philox
from simamp.arithmetic.cuda.logarithms import log
from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT64, Array, DType
from simamp.arithmetic.fused import fma, multiply_add
from simamp.arithmetic.lanes import evaluate
from simamp.arithmetic.random import Stream

#: As many threads as an H100's 132 multiprocessors hold at once.
_RESIDENT = 132 * 2048
_BLOCK = 1 << 13
_WORTH_COMPILING = 1 << 20
#: Up to this many elements, numpy's calls are the cost. Tests often draw the same ones again.
_FEW = 256
#: The angle of one step of a word.
_ARC = np.float32(2 * math.pi * 2**-32)
_HALF_ARC = np.float32(math.pi * 2**-32)
#: M. Giles, "Approximating the erfinv function": for the middle and the tails, highest power first.
_MIDDLE = (
    2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087,
    -0.00125372503, -0.00417768164, 0.246640727, 1.50140941,
)  # fmt: skip
_TAILS = (
    -0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
    -0.0076224613, 0.00943887047, 1.00167406, 2.83297682,
)  # fmt: skip


class CardStream(Stream):
    """Paddle's generator on a card: `draw` is its offset.

    The methods that it inherits serve the ops whose kernels are not followed.
    """

    __slots__ = ()


def advance(n: int) -> int:
    """How far most kernels move the offset for `n` elements: four words for each round."""
    return 4 * _up(max(n, 0), 4 * _RESIDENT)


def uniform(stream: Stream, n: int, dtype: DType, low: float, high: float) -> Array:
    start, end = _parameters(dtype, low, high)
    width = np.asarray(end - start)

    def placed(u: Array) -> Array:
        return np.where(u == 1, start, _multiply_add(u, width, start))

    if stream.has_own_seed:
        return _multiply_add(_thrust_unit(minstd(stream.seed, 0, n), start.dtype), width, start)
    return _map_units(placed, stream, n, start.dtype)


def gaussian(stream: Stream, n: int, dtype: DType, mean: float, std: float) -> Array:
    centre, spread = _parameters(dtype, mean, std)
    if stream.has_own_seed:
        return _thrust_normal(minstd(stream.seed, 0, n), centre, spread)
    if dtype == FLOAT64:
        u = _fine_unit(_rounds(stream, n, 4 * _up(n, 2 * _RESIDENT)))
        radius = np.sqrt(-2 * special.log(u[::2]))
        pair = sine_and_cosine(u[1::2] * (2 * math.pi), sines())
        return (np.stack(pair, 1) * radius[:, None]).reshape(-1)[:n] * spread + centre
    if n <= _FEW:
        return fma(_first_normals(stream)[:n], spread, centre)
    return _normals(stream, n, centre, spread)


@lru_cache(64)
def _first_normals(stream: Stream) -> Array:
    """Standard ones: adding -0 changes no value. A smaller draw is the start of a larger one."""
    return _normals(stream, _FEW, *_parameters(FLOAT32, -0.0, 1))


def _normals(stream: Stream, n: int, centre: Array, spread: Array) -> Array:
    rows = _up(n, _RESIDENT)
    words = _rounds(stream, n, 2 * _up(rows, 2))
    values = np.empty(words.shape, FLOAT32)
    compiled = compiled_kernels(n >= _WORTH_COMPILING)
    for row in range(0, rows, 2):
        # The last pair of rows may be wanted only in part.
        wanted = slice(row, min(row + 2, rows)), slice(n - row * _RESIDENT)
        lengths, angles = words[row : row + 2, wanted[1]]
        _box_muller(lengths, angles, centre, spread, values[wanted], compiled)
    return values.reshape(-1)[:n]


def truncated_gaussian(
    stream: Stream, n: int, dtype: DType, mean: float, std: float, low: float, high: float
) -> Array:
    """The inverse of the distribution function, at uniform values between those of the bounds."""
    centre, spread, least, most = _parameters(dtype, mean, std, low, high)
    real = centre.dtype
    bounds = (np.stack((least, most)) - centre) / spread / np.asarray(np.sqrt(np.float32(2)), real)
    below, above = ((1 + elementary.erf(bounds.astype(FLOAT32)).astype(FLOAT64)) / 2).astype(real)

    def inverted(values: Array) -> Array:
        share = np.maximum(_thrust_unit(values, real), np.finfo(real).tiny)
        chance = _multiply_add(share, np.asarray(above - below), np.asarray(below))
        standard = math.sqrt(2) * _erfinv((2 * chance - 1).astype(FLOAT32)).astype(FLOAT64)
        return np.clip((standard * float(spread) + float(centre)).astype(real), least, most)

    start = 0 if stream.has_own_seed else n * stream.draw
    return map_blocks(inverted, real, minstd(stream.seed, start, n))


def exponential(stream: Stream, n: int, dtype: DType, rate: float) -> Array:
    (scale,) = _parameters(dtype, rate)
    least = np.finfo(scale.dtype).epsneg

    def waited(u: Array) -> Array:
        logarithm = np.where(u < 1 - least, evaluate(log, u.astype(FLOAT32)), -least)
        return logarithm * -np.reciprocal(scale)

    return _map_units(waited, stream, n, scale.dtype)


def integers(stream: Stream, n: int, low: int, high: int) -> Array:
    """int64 values, for bounds that fit int32."""
    return (_words(stream, n) % np.uint32(high - low)).astype(INT64) + low


def permutation(stream: Stream, n: int) -> Array:
    """A stable sort by as many bits of random keys as make ties rare. Equal keys are shuffled."""
    keys = integers(stream, n, 0, 2**32 - 1)
    log_of_nine_tenths = -0.10536051565782628
    values_needed = math.ceil(n - (6 * n * n + 1) / (12 * log_of_nine_tenths))
    order = np.argsort(keys & (2 ** min((values_needed - 1).bit_length(), 32) - 1), kind="stable")
    repeats = np.concatenate(([False], np.diff(keys[order]) == 0, [False]))
    for first, last in np.flatnonzero(repeats[1:] != repeats[:-1]).reshape(-1, 2).tolist():
        thread = np.array([first], np.uint64)
        words = philox(stream.seed, stream.draw + advance(n), last - first, thread)
        for place, word in zip(range(last, first, -1), words[:, 0].tolist(), strict=True):
            other = first + word % (place - first + 1)
            order[[place, other]] = order[[other, place]]
    return order.astype(INT64, copy=False)


def kept(stream: Stream, n: int, p: float) -> Array:
    """Dropout's mask. With a seed of its own, it starts where it would have moved the offset to."""
    offset = advance(n) if stream.has_own_seed else stream.draw
    threads = _threads(min(_up(n, 4), _RESIDENT))
    words, keep = philox(stream.seed, offset, advance(n), threads), np.float32(1) - np.float32(p)
    return _four_a_thread(map_blocks(lambda w: _unit(w) < keep, np.dtype(bool), words), n)


def bernoulli_units(stream: Stream, n: int) -> Array:
    """What `bernoulli` compares each chance with."""
    return _unit(_four_a_thread(philox(stream.seed, stream.draw, 4, _threads(_up(n, 4))), n))


def multinomial_units(stream: Stream, rows: int, count: int) -> Array:
    """[rows, count]: each row has whole blocks of 128 threads, and each sample one thread."""
    threads = _threads(rows)[:, None] * np.uint64(128 * _up(count, 128)) + _threads(count)
    return _unit(philox(stream.seed, stream.draw, 1, threads.reshape(-1))).reshape(rows, count)


def _up(n: int, size: int) -> int:
    return -(-n // size)


def _threads(count: int) -> Array:
    return np.arange(count, dtype=np.uint64)


def _parameters(dtype: DType, *values: float) -> list[Array]:
    """The kernels take float32 attributes, whatever they compute in."""
    real = FLOAT64 if dtype == FLOAT64 else FLOAT32
    return [np.asarray(np.float32(value), real) for value in values]


def _multiply_add(a: Array, b: Array, c: Array) -> Array:
    return fma(a, b, c) if a.dtype == FLOAT32 else a * b + c


def _rounds(stream: Stream, n: int, count: int) -> Array:
    """`count` words of each thread that one of `n` elements falls to."""
    return philox(stream.seed, stream.draw, count, _threads(min(n, _RESIDENT)))


def _words(stream: Stream, n: int) -> Array:
    """Neighbouring elements fall to neighbouring threads."""
    return _rounds(stream, n, _up(n, _RESIDENT)).reshape(-1)[:n]


def _four_a_thread(values: Array, n: int) -> Array:
    """From [word, thread], where four neighbouring elements fall to one thread."""
    count, threads = values.shape
    return np.stack([values[word::4] for word in range(4)], -1).reshape(count * threads)[:n]


def _unit(words: Array) -> Array:
    """float32 in (0, 1]. The product is exact, so fusing it would change nothing."""
    return words.astype(FLOAT32) * np.float32(2**-32) + np.float32(2**-33)


def _fine_unit(words: Array) -> Array:
    """float64 in (0, 1], from each pair of rows."""
    joined = words[::2].astype(INT64) ^ (words[1::2].astype(INT64) << 21)
    return joined * 2.0**-53 + 2.0**-54


def _map_units(function: Callable[[Array], Array], stream: Stream, n: int, real: DType) -> Array:
    if real == FLOAT64:
        return function(_fine_unit(_rounds(stream, n, 2 * _up(n, _RESIDENT))).reshape(-1)[:n])
    return map_blocks(lambda words: function(_unit(words)), FLOAT32, _words(stream, n))


def _box_muller(
    lengths: Array,
    angles: Array,
    centre: Array,
    spread: Array,
    values: Array,
    compiled: CompiledKernels | None,
) -> None:
    """Fill the first row of `values` by the sines, and any second one by the cosines."""
    circle = sine_and_cosine if compiled is None else compiled.sines_and_cosines
    step = _BLOCK if compiled is None else 4 * _BLOCK
    for start in range(0, lengths.size, step):
        block = slice(start, start + step)
        radius = evaluate(_radius, _unit(lengths[block]))
        angle = evaluate(_angle, angles[block].astype(FLOAT32)).astype(FLOAT64)
        for row, side in zip(values, circle(angle, sines()), strict=False):
            row[block] = fma(side.astype(FLOAT32, copy=False) * radius, spread, centre)


def _radius(u: Array) -> Array:
    return np.sqrt(log(u) * np.float32(-2))


def _angle(word: Array) -> Array:
    return multiply_add(word, _ARC, _HALF_ARC, normal=True)


def _thrust_unit(values: Array, real: DType) -> Array:
    return (values - 1).astype(real) / np.asarray(MINSTD_MODULUS - 1, real)


def _thrust_normal(values: Array, centre: Array, spread: Array) -> Array:
    """The inverse of the distribution function, worked out from the nearer tail."""
    real, span = centre.dtype, MINSTD_MODULUS - 2
    is_upper = values - 1 > span // 2
    steps = np.where(is_upper, span - (values - 1), values - 1).astype(real)
    tail = _multiply_add(steps, np.asarray(1 / span, real), np.asarray(0.5 / span, real))
    distance = special.erfinv(1 - 2 * tail.astype(FLOAT64)).astype(real)
    scale = np.where(is_upper, math.sqrt(2), -math.sqrt(2)).astype(real) * spread
    return _multiply_add(scale, distance, centre)


def _erfinv(x: Array) -> Array:
    """As near as CUDA's, which rests on an approximate instruction: within a few last places."""
    depth = -evaluate(log, (1 - x) * (1 + x))
    ratio = _polynomial(_MIDDLE, depth - 2.5)
    if (is_far := depth >= 5).any():
        far = depth[is_far]
        ratio[is_far] = np.where(far == np.inf, far, _polynomial(_TAILS, np.sqrt(far) - 3))
    return ratio * x


def _polynomial(coefficients: tuple[float, ...], x: Array) -> Array:
    total = np.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        total *= x
        total += np.float32(coefficient)
    return total
