"""The two generators under Paddle's GPU kernels: cuRAND's Philox4x32-10 and Thrust's minstd."""

import numpy as np

from simamp.arithmetic.compiled import compiled_kernels
from simamp.arithmetic.formats import Array

MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_ROUNDS = 10
_HALF, _LOW = np.uint64(32), np.uint64(2**32 - 1)
_BLOCK = 1 << 13
_WORTH_COMPILING = 1 << 20

MINSTD_MODULUS = 2**31 - 1
_MINSTD_MULTIPLIER = 48271


def philox(seed: int, offset: int, count: int, threads: Array) -> Array:
    """uint32 [count, thread]: the words of each thread's sequence, from word `offset` on.

    Each value of the counter gives four words. `threads` are uint64.
    """
    first, skipped = divmod(offset, 4)
    words = np.empty((-(-(skipped + count) // 4), 4, threads.size), np.uint32)
    halves = (seed % 2**32, seed >> 32)
    steps = np.arange(_ROUNDS, dtype=np.uint64)[:, None] * np.array(_KEY_STEPS, np.uint64)
    keys = (steps + np.array([half % 2**32 for half in halves], np.uint64)) & _LOW
    compiled = compiled_kernels(words.size >= _WORTH_COMPILING)
    encrypt = _encrypt if compiled is None else compiled.encrypt
    for draw, four in enumerate(words, first):
        encrypt(keys, np.uint64(draw % 2**64), threads, four)
    return words.reshape(4 * len(words), threads.size)[skipped : skipped + count]


def _encrypt(keys: Array, draw: np.uint64, threads: Array, words: Array) -> None:
    """Fill `words` [4, thread]. A row of `even` holds word 0 or 2, and one of `odd` 1 or 3."""
    multipliers = np.array(MULTIPLIERS[::-1], np.uint64)[:, None]
    for start in range(0, threads.size, _BLOCK):
        block = threads[start : start + _BLOCK]
        even, odd, product = np.empty((3, 2, block.size), np.uint64)
        even[0], odd[0], even[1], odd[1] = draw & _LOW, draw >> _HALF, block & _LOW, block >> _HALF
        for key in keys[:, :, None]:
            np.multiply(even[::-1], multipliers, out=product)
            np.right_shift(product, _HALF, out=even)
            even ^= odd
            even ^= key
            even &= _LOW
            odd, product = product, odd
        words[::2, start : start + _BLOCK], words[1::2, start : start + _BLOCK] = even, odd


def minstd(seed: int, start: int, count: int) -> Array:
    """int64 values from 1 to the modulus less 1. Paddle counts `start` in 32 bits, which wrap."""
    start %= 2**32
    if start + count > 2**32:
        before = 2**32 - start
        return np.concatenate((minstd(seed, start, before), minstd(seed, 0, count - before)))
    state = seed % 2**32 % MINSTD_MODULUS or 1
    values, done = np.empty(count, np.int64), 1
    values[:1] = state * pow(_MINSTD_MULTIPLIER, start + 1, MINSTD_MODULUS) % MINSTD_MODULUS
    while done < count:
        step = min(done, count - done, _BLOCK)
        later = values[done - step : done] * pow(_MINSTD_MULTIPLIER, step, MINSTD_MODULUS)
        # numpy divides by a constant much faster than it takes a remainder.
        values[done : done + step] = later - later // MINSTD_MODULUS * MINSTD_MODULUS
        done += step
    return values
