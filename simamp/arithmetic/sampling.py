"""Gamma, binomial and Poisson variates, in float64.

The two discrete ones are built exactly from the first (Knuth, TAOCP 3.4.1), so they need no gamma
function. Each round of a loop reads a stream of its own, for the elements that are not yet done.
"""

from collections.abc import Iterator

import numpy as np

from simamp.arithmetic.elementary import exp, log1p
from simamp.arithmetic.formats import FLOAT32, FLOAT64, Array, quietly
from simamp.arithmetic.random import Stream


@quietly
def gamma(streams: Iterator[Stream], shapes: Array) -> Array:
    """With scale 1, by Marsaglia and Tsang's method. NaN for a shape that is negative or NaN."""
    alpha = shapes.astype(FLOAT64).reshape(-1)
    centre = np.where(alpha < 1, alpha + 1, alpha) - 1 / 3
    result = np.where(alpha >= 0, centre, np.nan)
    left = np.flatnonzero(np.isfinite(result))
    while left.size:
        d, z = centre[left], next(streams).normal(left.shape).astype(FLOAT64)
        step = (z / np.sqrt(9 * d)).astype(FLOAT32)
        root = 1 + step.astype(FLOAT64)
        cube = root * root * root
        log_odds = z * z / 2 + d * (1 - cube + 3 * log1p(step).astype(FLOAT64))
        accepted = (root > 0) & (-next(streams).exponential(left.shape) < log_odds)
        result[left] = d * cube
        left = left[~accepted]
    small = np.flatnonzero(alpha < 1)
    result[small] *= exp((-next(streams).exponential(small.shape) / alpha[small]).astype(FLOAT32))
    return result.reshape(shapes.shape)


@quietly
def binomial(streams: Iterator[Stream], trials: Array, chances: Array) -> Array:
    """Each round draws the median of the uniform numbers behind the trials, and settles half."""
    n, p = np.floor(trials.astype(FLOAT64).reshape(-1)), chances.astype(FLOAT64).reshape(-1)
    hits = np.zeros(n.shape)
    while (left := np.flatnonzero((n > 0) & np.isfinite(n))).size:
        rank = 1 + n[left] // 2
        below, above = gamma(streams, np.stack((rank, n[left] + 1 - rank)))
        median = below / (below + above)
        is_hit = median < p[left]
        hits[left] += rank * is_hit
        n[left] = np.where(is_hit, n[left] - rank, rank - 1)
        p[left] = np.where(is_hit, (p[left] - median) / (1 - median), p[left] / median)
    return hits.reshape(trials.shape)


@quietly
def poisson(streams: Iterator[Stream], rates: Array) -> Array:
    """Counts arrivals up to a time. Each round draws when most of those still expected are in."""
    time = rates.astype(FLOAT64).reshape(-1)
    arrivals = np.where(np.isfinite(time), 0, time)
    while (left := np.flatnonzero((time > 0) & np.isfinite(time))).size:
        batch = np.maximum(np.floor(time[left] * 0.875), 1)
        wait = gamma(streams, batch)
        is_late = wait >= time[left]
        earlier = binomial(streams, np.where(is_late, batch - 1, 0), time[left] / wait)
        arrivals[left] += np.where(is_late, earlier, batch)
        time[left] -= wait
    return arrivals.reshape(rates.shape)
