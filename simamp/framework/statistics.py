"""Counting op calls by dtype, as `collect_operator_stats` shows them."""

from collections.abc import Mapping

from simamp.arithmetic.formats import BFLOAT16, FLOAT16, FLOAT32, DType
from simamp.engine.events import Event, OpEvent
from simamp.engine.op import Gradient
from simamp.ops.creation import Full

_COLUMNS = (FLOAT16, BFLOAT16, FLOAT32)


class OperatorStatistics:
    def __init__(self) -> None:
        #: For each op, its calls in float16, bfloat16, float32 and any other dtype.
        self.calls: dict[str, list[int]] = {}
        #: A program is running that counts its own ops.
        self.is_paused = False

    def __call__(self, event: Event) -> None:
        if self.is_paused or not isinstance(event, OpEvent):
            return
        op = event.op
        if op.counted:
            self.count(op.label, event.dtype)
        elif isinstance(op, Gradient) and (stand_in := op.of.gradient_counted_as):
            for output in event.outputs:
                if output is not None:
                    self.count(stand_in.name, event.dtype)
            for dy in event.inputs[: op.dy_count]:
                if dy is None:  # A part that nothing used gets zeros.
                    self.count(Full.name, event.dtype)

    def count(self, name: str, dtype: DType) -> None:
        column = _COLUMNS.index(dtype) if dtype in _COLUMNS else len(_COLUMNS)
        self.calls.setdefault(name, [0, 0, 0, 0])[column] += 1


def print_operator_stats(calls: Mapping[str, str]) -> None:
    """Print Paddle's table, from each op's four counts joined by commas."""
    titles = (" FP16 Calls ", " BF16 Calls ", " FP32 Calls", " Other Calls ")
    print(f"<{' op list ':-^120}>")
    print(f"<{' Op Name ':-^40} | " + " | ".join(f"{title:-^17}" for title in titles) + ">")
    for name in sorted(calls):
        print(f"  {name:<40}" + "".join(f"|  {count:<17}" for count in calls[name].split(",")))
    print(f"<{f' op count: {len(calls)} ':-^120}>\n")
