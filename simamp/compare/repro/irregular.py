"""The few arguments of `_C_ops` entries that are no field of their op, and cannot be guessed."""

from enum import Enum, auto
from typing import Any, NamedTuple

from simamp.arithmetic.formats import DType
from simamp.engine.op import UNKNOWN, Arrays, Op, Shape
from simamp.ops.boxes import AnchorGenerator
from simamp.ops.creation import FullWithTensor, Range
from simamp.ops.layout import ExpandAs, Pad3d
from simamp.ops.products import Einsum
from simamp.ops.recurrent import Rnn


class Input(NamedTuple):
    """Stands for one of the op's inputs."""

    position: int


class Zeros(NamedTuple):
    """Stands for a tensor whose values do not matter."""

    shape: Shape
    dtype: DType


class Current(Enum):
    PLACE = auto()


def known_arguments(op: Op, inputs: Arrays) -> dict[str, Any]:
    """By parameter. They are tried like any guess, so a wrong one gives no script."""
    given = [Input(index) for index in range(len(inputs))]
    shape, dtype = next(((x.shape, x.dtype) for x in inputs if x is not None), ((), None))
    match op:
        case Einsum():
            return {"equation": f"{','.join(op.terms)}->{op.result}"}
        case Range():
            end = op.start + op.step * op.shape[0]
            # Half a step short, a float end gives the count however it rounds.
            end = end if isinstance(end, int) else end - op.step / 2
            return {"start": op.start, "end": end, "step": op.step}
        case FullWithTensor():
            sizes = iter(given[1:])
            return {"shape": [next(sizes) if n == UNKNOWN else n for n in op.shape]}
        case ExpandAs() if len(inputs) == 1 and dtype is not None:
            return {"y": Zeros(op.shape, dtype)}
        case Pad3d():
            is_last = op.widths[1] != (0, 0)
            spatial = op.widths[1:4] if is_last else op.widths[2:]
            widths = [width for pair in reversed(spatial) for width in pair]
            return {"paddings": widths, "data_format": "NDHWC" if is_last else "NCDHW"}
        case Rnn():
            weights = 4 if op.mode == "LSTM" else 3
            return {
                "pre_state": given[2:weights],
                "weight_list": given[weights:],
                "dropout_state_in": Zeros((0,), DType("uint8")),
                "input_size": shape[-1],
            }
        case AnchorGenerator():
            rows = {
                "anchor_sizes": op.sizes,
                "aspect_ratios": op.ratios,
                "variances": op.variances,
                "stride": op.steps,
            }
            pairs = [x for name, row in rows.items() for x in (name, list(map(float, row)))]
            return {"arguments": [*given, *pairs, "offset", op.offset]}
    return {}
