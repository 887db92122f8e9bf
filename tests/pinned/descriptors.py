"""Users' descriptors, written when a place's type still implied how Paddle behaves there."""

from simamp import paddle
from tests.pinned import devices, programs
from tests.pinned.digests import DESCRIPTORS, digest, noise

KEYS, COLUMNS = ["descriptor"], ["float32", "training", "casts", "switches", "static"]
SWITCHES = {"FLAGS_cublas_allow_tf32": "1", "XPU_PADDLE_FC_FLOAT": "1", "XPU_BLACK_LIST": "softmax"}


def casts():
    """An addition that may skip its cast, and ops that some builds lack in half precision."""
    x = noise([4])
    paddle.add(x, x.astype("float16"))
    for dtype in ("float16", "bfloat16"):
        with paddle.amp.auto_cast(level="O2", dtype=dtype, use_promote=False):
            paddle.erf(x), paddle.prod(x), paddle.argsort(x)


def cell(column, file):
    match column:
        case "casts":
            return digest(file, casts)
        case "switches":
            return devices.cell("float32", file, environment=SWITCHES)
        case "static":
            return digest(file, programs.with_a_guard)
    return devices.cell(column, file)


def rows():
    for path in sorted(DESCRIPTORS.rglob("*.toml")):
        file = path.relative_to(DESCRIPTORS).as_posix()
        yield (file,), cell, file
