"""Counting op calls by dtype, as `collect_operator_stats` shows them."""

from collections.abc import Mapping

from simamp.arithmetic.formats import BFLOAT16, FLOAT16, FLOAT32, DType
from simamp.engine.events import Event, OpEvent
from simamp.engine.op import Gradient

_COLUMNS = (FLOAT16, BFLOAT16, FLOAT32)
# Paddle counts calls of its C++ API, which these go around.
_UNCOUNTED = frozenset({"check_finite_and_unscale", "grad_add", "sum"})
# Paddle computes these gradients with one call of a forward op for each result.
_FORWARD_OP_OF = {
    "sign_grad": "scale",
    "split_grad": "concat",
    "split_with_num_grad": "concat",
    "sum_grad": "scale",
    "unbind_grad": "stack",
}


class OperatorStatistics:
    def __init__(self) -> None:
        #: For each op, its calls in float16, bfloat16, float32 and any other dtype.
        self.calls: dict[str, list[int]] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, OpEvent):
            name = event.op.label
            if "_grad" not in name and name not in _UNCOUNTED:
                self.count(name, event.dtype)
            elif name in _FORWARD_OP_OF:
                results = sum(output is not None for output in event.outputs)
                for _ in range(results):
                    self.count(_FORWARD_OP_OF[name], event.dtype)
                assert isinstance(event.op, Gradient)
                for dy in event.inputs[: event.op.dy_count]:
                    if dy is None:  # A part that nothing used gets zeros.
                        self.count("fill_constant", event.dtype)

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
