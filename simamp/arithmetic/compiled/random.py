"""Philox's rounds, and the sines and cosines of normal values."""

import numpy as np
from numpy import uint32, uint64

from simamp.arithmetic.compiled.tools import inlined, kernel
from simamp.arithmetic.cuda.circle import sine_and_cosine
from simamp.arithmetic.cuda.generators import MULTIPLIERS
from simamp.arithmetic.formats import Array

_FIRST, _SECOND = map(uint64, MULTIPLIERS)
_HALF = uint64(32)
_BLOCK = 512

_sine_and_cosine = inlined(sine_and_cosine)


@kernel
def encrypt(keys: Array, draw: uint64, threads: Array, words: Array) -> None:
    """As `generators._encrypt`. A round goes over a block of threads, so that it vectorizes."""
    for start in range(0, threads.size, _BLOCK):
        end = start + _BLOCK
        block = threads[start:end]
        a, b = words[0, start:end], words[1, start:end]
        c, d = words[2, start:end], words[3, start:end]
        for i in range(block.size):
            a[i], b[i], c[i], d[i] = draw, draw >> _HALF, block[i], block[i] >> _HALF
        for step in range(len(keys)):
            low, high = uint32(keys[step, 0]), uint32(keys[step, 1])
            for i in range(block.size):
                first, second = uint64(a[i]) * _FIRST, uint64(c[i]) * _SECOND
                a[i], b[i] = uint32(second >> _HALF) ^ b[i] ^ low, second
                c[i], d[i] = uint32(first >> _HALF) ^ d[i] ^ high, first


@kernel
def sines_and_cosines(angles: Array, table: Array) -> Array:
    pair = np.empty((2, angles.size), np.float32)
    for i in range(angles.size):
        pair[0, i], pair[1, i] = _sine_and_cosine(angles[i], table)
    return pair
