"""How the terms of a convolution are lined up, so that each result is one sum in a chosen order.

Images are (group, channel, batch, *size) here, and filters (group, filter, channel, *kernel).
A tap is one element of the kernel.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from simamp.arithmetic.formats import Array


class Sweep(NamedTuple):
    """Along one axis, tap t of window w meets the element ``start + w * stride + t * spacing``."""

    start: int
    windows: int
    stride: int
    taps: int
    spacing: int

    def margins(self, length: int) -> tuple[int, int]:
        """How far it reaches beyond each end of the axis."""
        reach = (self.taps - 1) * self.spacing
        last = self.start + (self.windows - 1) * self.stride + max(reach, 0)
        return max(-self.start - min(reach, 0), 0), max(last + 1 - length, 0)


Sweeps = Sequence[Sweep]
#: From images and filters to the images that the filters give.
Correlation = Callable[[Array, Array, Sweeps], Array]


def patches(images: Array, sweeps: Sweeps) -> Array:
    """What the taps meet, or zero: a view (group, channel, *kernel, batch, *windows)."""
    lead, size = images.shape[:3], images.shape[3:]
    margins = [sweep.margins(n) for sweep, n in zip(sweeps, size, strict=True)]
    if any(map(any, margins)):
        axes = list(zip(size, margins, strict=True))
        padded = np.zeros((*lead, *(n + sum(margin) for n, margin in axes)), images.dtype)
        padded[:, :, :, *(slice(before, before + n) for n, (before, _) in axes)] = images
        images = padded
    starts = (sweep.start + before for sweep, (before, _) in zip(sweeps, margins, strict=True))
    steps = list(zip(sweeps, images.strides[3:], strict=True))
    return as_strided(
        images[:, :, :, *(slice(start, None) for start in starts)],
        (*lead[:2], *(s.taps for s in sweeps), lead[2], *(s.windows for s in sweeps)),
        (
            *images.strides[:2],
            *(sweep.spacing * step for sweep, step in steps),
            images.strides[2],
            *(sweep.stride * step for sweep, step in steps),
        ),
        writeable=False,
    )


def in_blocks(terms: Array, axes: int, block: int, multiple: int) -> Array:
    """Line (any, channel, *kernel, *rest) up as (any, term, *rest), for a kernel of `axes` axes.

    The terms run through blocks of channels; within a block, through the taps; and within a tap,
    through the block's channels. Zeros fill the last block's channels up to a `multiple`.
    """
    count, channels, *others = terms.shape
    taps, rest = math.prod(others[:axes]), others[axes:]
    if block == 1 or taps == 1:
        return terms.reshape(count, channels * taps, *rest)
    blocks, left = divmod(channels, block)
    whole, last = channels - left, left + -left % multiple
    lined = np.empty((count, (whole + last) * taps, *rest), terms.dtype)
    head = lined[:, : whole * taps].reshape(count, blocks, *others[:axes], block, *rest)
    np.moveaxis(head, 2 + axes, 2)[...] = terms[:, :whole].reshape(count, blocks, block, *others)
    if left:
        tail = lined[:, whole * taps :].reshape(count, *others[:axes], last, *rest)
        tail = np.moveaxis(tail, 1 + axes, 1)
        tail[:, :left], tail[:, left:] = terms[:, whole:], 0
    return lined


def spread(
    correlate: Correlation,
    images: Array,
    filters: Array,
    sweeps: Sweeps,
    size: Sequence[int],
    reverse: bool,
) -> Array:
    """The input gradient of the convolution that `sweeps` make of images of this `size`.

    Under a stride, a position meets only some of the taps. The positions that meet the same ones
    make a convolution of their own, which takes those taps in order, or in `reverse`.
    """
    filters = filters.swapaxes(1, 2)
    result = np.zeros((*filters.shape[:2], images.shape[2], *size), images.dtype)
    axes = (_phases(sweep, n, reverse) for sweep, n in zip(sweeps, size, strict=True))
    for phase in itertools.product(*axes):
        positions, taps, backward = zip(*phase, strict=True)
        result[..., *positions] = correlate(images, filters[..., *taps], backward)
    return result


def _phases(sweep: Sweep, length: int, reverse: bool) -> Iterator[tuple[slice, slice, Sweep]]:
    """Along one axis: some positions, the taps that they meet, and in which windows."""
    stride, spacing = sweep.stride, sweep.spacing
    step = stride // math.gcd(stride, spacing) * (-1 if reverse else 1)
    for first in range(min(stride, length)):
        offset = first - sweep.start
        if taps := [tap for tap in range(sweep.taps) if (offset - tap * spacing) % stride == 0]:
            tap, count = taps[-1 if reverse else 0], len(range(first, length, stride))
            start = (offset - tap * spacing) // stride
            backward = Sweep(start, count, 1, len(taps), -step * spacing // stride)
            yield slice(first, None, stride), slice(tap, None, step), backward


def portions(count: int, each: int, most: int) -> Iterator[slice]:
    """Cut `count` items of `each` elements into runs of at most `most` elements, or of one item."""
    run = max(most // each, 1)
    return (slice(start, start + run) for start in range(0, count, run))
