"""The default AMP lists in full, since no sample reaches some of their ops."""

from simamp import paddle
from tests.pinned.digests import fresh

KEYS = ["dtype", "level", "list"]
COLUMNS = ["a100@1"]


def eager(device, dtype, level, colour):
    with fresh(device):
        return " ".join(sorted(getattr(paddle.amp, f"{colour}_list")()[dtype][level]))


def static(device, dtype, colour):
    with fresh(device), paddle.pir_utils.OldIrGuard():
        lists = paddle.static.amp.AutoMixedPrecisionLists(dtype=dtype)
        return " ".join(sorted(getattr(lists, f"{colour}_list")))


def rows():
    for dtype in ("float16", "bfloat16"):
        for colour in ("white", "black"):
            for level in ("OD", "O1", "O2"):
                yield (dtype, level, colour), eager, dtype, level, colour
            yield (dtype, "static", colour), static, dtype, colour
