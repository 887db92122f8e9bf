"""Looking for infinities and NaNs in results, with the log lines that Paddle's tools read."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import FLOAT32, FLOATS, HALVES, Array, quietly
from simamp.arithmetic.rounding import widen
from simamp.arithmetic.sums import tree_sum
from simamp.device import Device
from simamp.engine.events import Event, OpEvent
from simamp.engine.op import Checked, Gradient
from simamp.framework.places import place_of

_ABORT, _OVERFLOW, _ALL = 0, 2, 3
_FLOAT16_MAX = 65504.0


class Numerics(NamedTuple):
    nans: int
    infinities: int
    zeros: int
    largest: float
    smallest: float
    mean: float


@quietly
def measure(array: Array) -> Numerics:
    x = widen(array).reshape(-1)
    numbers = x[~np.isnan(x)]
    largest, smallest = (numbers.max(), numbers.min()) if numbers.size else (np.nan, np.nan)
    return Numerics(
        x.size - numbers.size,
        int(np.count_nonzero(np.isinf(x))),
        int(np.count_nonzero(x == 0)),
        float(largest) + 0.0,
        float(smallest) + 0.0,
        float(tree_sum(x / max(x.size, 1), (0,))),
    )


def check(
    array: Array, place: Device, op: str, tensor: str, level: int, folder: str = ""
) -> Numerics:
    """Log what `level` asks for and, at level 0, raise on an infinity or a NaN."""
    found = measure(array)
    device = place_of(place).device_string()
    dtype = array.dtype.name.replace("bfloat", "bf").replace("float", "fp")
    subject = f"[device={device}, op={op}, tensor={tensor}, dtype={dtype}]"
    counts = f"num_nan={found.nans}, num_inf={found.infinities}, "
    broken = bool(found.nans or found.infinities)
    too_large = array.dtype not in HALVES and max(found.largest, -found.smallest) >= _FLOAT16_MAX
    if broken or level >= _ALL or (level == _OVERFLOW and too_large):
        line = (
            f"[PRECISION] {'[ERROR] ' * broken}in {subject}, numel={array.size}, {counts * broken}"
            f"num_zero={found.zeros}, max={found.largest:e}, min={found.smallest:e}, "
            f"mean={float(FLOAT32.type(found.mean)):e}"
        )
        _log(line, folder, device)
    if broken and level == _ABORT:
        raise RuntimeError(
            f"(PreconditionNotMet) There are NAN or INF ({counts}num_zero={found.zeros}) in "
            f"{subject}."
        )
    return found


def _log(line: str, folder: str, device: str) -> None:
    if not folder:
        print(line)
        return
    Path(folder).mkdir(parents=True, exist_ok=True)
    with (Path(folder) / f"worker_{device.replace(':', '.')}.log").open(
        "a", encoding="utf-8"
    ) as log:
        print(line, file=log)


class NumericsChecker:
    """Checks every op's results while `FLAGS_check_nan_inf` is on."""

    def __init__(self) -> None:
        self.level = _ABORT
        self.folder = ""
        #: If not empty, only these are checked.
        self.checked: frozenset[str] = frozenset()
        self.skipped: frozenset[str] = frozenset()

    def __call__(self, event: Event) -> None:
        if not isinstance(event, OpEvent) or event.op.checked is Checked.NEVER:
            return
        names = event.op.names
        if event.key.phase == "backward" and not isinstance(event.op, Gradient):
            if event.op.checked is Checked.OUTSIDE_BACKWARD:
                return
            name = f"{names.phi}_grad"
        else:
            name = names.phi
        if name in self.skipped or (self.checked and name not in self.checked):
            return
        for output in event.outputs:
            if output is not None and output.dtype in FLOATS and output.size:
                check(output, event.device, name, "", self.level, self.folder)
