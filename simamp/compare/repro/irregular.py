"""The few arguments of `_C_ops` entries that are no field of their op, and cannot be guessed."""

from enum import Enum, auto
from typing import Any, NamedTuple

from simamp.arithmetic.formats import FLOAT64, INT32, INT64, DType
from simamp.engine.op import UNKNOWN, Arrays, Op, Shape
from simamp.ops.boxes import AnchorGenerator
from simamp.ops.creation import Fill, FullWithTensor, Linspace, Logspace, Range
from simamp.ops.interpolation import Interpolate
from simamp.ops.layout import ExpandAs, Pad3d
from simamp.ops.normalization import PlainRmsNorm
from simamp.ops.products import Einsum
from simamp.ops.recurrent import Rnn
from simamp.ops.warping import AffineGrid, DeformableConv


class Input(NamedTuple):
    """Stands for one of the op's inputs."""

    position: int


class Filled(NamedTuple):
    """Stands for a tensor that the op does not get as an input."""

    shape: Shape
    value: float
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
            return _in_tensors(start=op.start, end=end, step=op.step)
        case Logspace():
            return _in_tensors(start=op.start, stop=op.stop, base=op.base) | _count(op)
        case Linspace():
            return _in_tensors(start=op.start, stop=op.stop) | _count(op)
        case Interpolate():
            sizes = zip(
                ("out_d", "out_h", "out_w"), (-1, -1, -1, *(op.size or ()))[-3:], strict=True
            )
            return {"out_size": None, "size_tensor": None, **dict(sizes)}
        case AffineGrid():
            return {"output_shape": [shape[0], 1, *op.size]}
        case Fill():
            return {"output": Filled(op.shape, 0, op.dtype)}
        case DeformableConv():
            return {"im2col_step": 1}
        case FullWithTensor():
            dynamic = iter(given[1:])
            return {"shape": [next(dynamic) if n == UNKNOWN else n for n in op.shape]}
        case ExpandAs() if len(inputs) == 1 and dtype is not None:
            return {"y": Filled(op.shape, 0, dtype)}
        case Pad3d():
            is_last = op.widths[1] != (0, 0)
            spatial = op.widths[1:4] if is_last else op.widths[2:]
            widths = [width for pair in reversed(spatial) for width in pair]
            return {"paddings": widths, "data_format": "NDHWC" if is_last else "NCDHW"}
        case PlainRmsNorm():
            return {"normalized_shape": [shape[-1]]}
        case Rnn():
            weights = 4 if op.mode == "LSTM" else 3
            return {
                "pre_state": given[2:weights],
                "weight_list": given[weights:],
                "dropout_state_in": Filled((0,), 0, DType("uint8")),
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


def _in_tensors(**numbers: float) -> dict[str, Filled]:
    return {
        k: Filled((1,), x, INT64 if isinstance(x, int) else FLOAT64) for k, x in numbers.items()
    }


def _count(op: Linspace | Logspace) -> dict[str, Filled]:
    return {"num": Filled((1,), op.shape[0], INT32)}
