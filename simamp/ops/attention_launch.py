"""The tiles that FlashAttention-2 picks for a card and a shape. They decide where it rounds."""

import sys
from typing import NamedTuple

from simamp.device import Device
from simamp.engine.op import Shape

_MOST_RUNS = 128


class Launch(NamedTuple):
    #: Queries to a tile.
    rows: int
    #: Keys to a block.
    keys: int
    #: Keys to a run. Runs are worked out apart, and then combined.
    run: int = sys.maxsize


def forward_launch(device: Device, width: int, *, is_causal: bool, drops: bool) -> Launch:
    is_small = _has_little_shared_memory(device)
    if width <= 32:
        return Launch(128, 128)
    if width <= 64:
        return Launch(128, 64 if drops else 128)
    if 96 < width <= 128 and (drops or (is_small and not is_causal)):
        return Launch(128, 32)
    return Launch(64 if is_small and is_causal else 128, 64)


def split_launch(device: Device, q: Shape, key_count: int) -> Launch | None:
    """Where the queries alone would leave most of the card idle, the keys are cut into runs."""
    batch, heads, length, width = q
    size = 256 if width <= 64 else 128 if width <= 128 else 64
    tiles, room = batch * heads * _up(length, 64), 2 * device.hardware.processors.count
    blocks = _up(key_count, size)
    if blocks < 2 or not 0 < tiles < 0.8 * room:
        return None
    # For each count of runs that makes them shorter, how full the waves of tiles would be.
    fullness = {
        count: tiles * count / room / _up(tiles * count, room)
        for count in range(1, min(_MOST_RUNS, room, blocks) + 1)
        if count == 1 or _up(blocks, count) != _up(blocks, count - 1)
    }
    enough = 0.85 * max(fullness.values())
    count = min(count for count, full in fullness.items() if full >= enough)
    return Launch(64, size, _up(blocks, count) * size) if count > 1 else None


def backward_launch(device: Device, width: int) -> Launch:
    is_small = _has_little_shared_memory(device)
    if width <= (32 if is_small else 64):
        return Launch(128, 128)
    if width <= (96 if is_small else 128):
        return Launch(64, 128)
    return Launch(64, 32 if is_small and width > 192 else 64)


def _has_little_shared_memory(device: Device) -> bool:
    major, minor = device.paddle.place.capability
    return major == 8 and minor > 0


def _up(a: int, b: int) -> int:
    return -(-a // b)
