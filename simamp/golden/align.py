"""Pairing the events of two runs, in O(n log n).

This is patience diff with several keys for each event, from one that says all about it to one that
says only which op it is. Pairs that are in order cut both runs into gaps, and each later pass looks
only within a gap, among the events that are still single.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import Array

SINGLE = -1
# Odd, so that one key never comes out the same in two gaps.
_SPREAD = np.int64(0x5851F42D4C957F2D)


class Keys(NamedTuple):
    """Five hashes of each event. All hold its step, phase and op."""

    with_layer_and_values: Array
    with_values: Array
    with_layer: Array
    with_shapes: Array
    bare: Array


class Alignment:
    def __init__(self, old: Keys, new: Keys, leaders: tuple[Array, Array]) -> None:
        """`leaders` masks the events to pair first. The others never displace them."""
        #: For each old event, the index of the new one, or SINGLE.
        self.partner = np.full(len(old.bare), SINGLE)
        #: For each old event, whether its pair is out of order.
        self.moved = np.zeros(len(old.bare), bool)
        #: For each new event, whether it has no pair.
        self.added = np.ones(len(new.bare), bool)

        self._eligible = leaders
        self._pair_all(old, new)
        self._eligible = np.ones_like(self.moved), np.ones_like(self.added)
        self._pair_all(old, new)

    def _pair_all(self, old: Keys, new: Keys) -> None:
        exact, valued, named, shaped, bare = zip(old, new, strict=True)
        for keys in (exact, valued, exact, valued, named):
            self._pair(*keys, sure=True, may_move=True)
        for keys in (shaped, bare, named, shaped, bare):
            self._pair(*keys, sure=True)
        for keys in (exact, valued, named, shaped, bare) * 2:
            self._pair(*keys)
        for keys in (exact, valued, named):
            self._pair(*keys, may_move=True, in_gaps=False)

    def _pair(
        self,
        old: Array,
        new: Array,
        *,
        sure: bool = False,
        may_move: bool = False,
        in_gaps: bool = True,
    ) -> None:
        left = np.flatnonzero((self.partner == SINGLE) & self._eligible[0])
        right = np.flatnonzero(self.added & self._eligible[1])
        if not left.size or not right.size:
            return
        cuts = np.flatnonzero((self.partner != SINGLE) & ~self.moved)
        left_gap, right_gap = cuts.searchsorted(left), self.partner[cuts].searchsorted(right)
        spread = _SPREAD * in_gaps
        i, j = _occurrences(old[left] + left_gap * spread, new[right] + right_gap * spread, sure)
        in_order = left_gap[i] == right_gap[j]
        in_order[in_order] = _longest_rise(j[in_order])
        kept = in_order | may_move
        a, b = left[i[kept]], right[j[kept]]
        self.partner[a], self.moved[a], self.added[b] = b, ~in_order[kept], False


def _occurrences(a: Array, b: Array, sure: bool) -> tuple[Array, Array]:
    """Pair each key's nth place in `a` with its nth in `b`; if `sure`, only where all pair up."""
    order_a, order_b = a.argsort(kind="stable"), b.argsort(kind="stable")
    a, b = a[order_a], b[order_b]
    start_a, start_b = a.searchsorted(a), b.searchsorted(a)
    nth, count_b = np.arange(a.size) - start_a, b.searchsorted(a, "right") - start_b
    paired = count_b == a.searchsorted(a, "right") - start_a if sure else nth < count_b
    i, j = order_a[paired], order_b[(start_b + nth)[paired]]
    order = i.argsort()
    return i[order], j[order]


def _longest_rise(numbers: Array) -> Array:
    """A mask of a longest increasing subsequence."""
    if (numbers[1:] > numbers[:-1]).all():
        return np.ones(numbers.size, bool)
    tops: list[int] = []
    lengths = []
    for number in numbers.tolist():
        length = bisect_left(tops, number)
        tops[length : length + 1] = [number]
        lengths.append(length)
    mask, wanted = np.zeros(numbers.size, bool), len(tops) - 1
    for index in reversed(range(numbers.size)):
        if lengths[index] == wanted:
            mask[index], wanted = True, wanted - 1
    return mask
