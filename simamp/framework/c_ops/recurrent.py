"""Recurrent networks, and the one buffer in which they keep their weights."""

from collections.abc import Sequence

import numpy as np

from simamp.framework.buffers import move_into, window_at
from simamp.framework.c_ops.random import next_stream
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.lacking import refuse
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Tensor, run
from simamp.ops import recurrent as ops

__all__ = ["coalesce_tensor", "rnn"]


def rnn(
    x: Tensor,
    pre_state: Sequence[Tensor],
    weight_list: Sequence[Tensor],
    sequence_length: Tensor | None,
    dropout_state_in: Tensor | None,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    input_size: int = 10,
    hidden_size: int = 100,
    num_layers: int = 1,
    mode: str = "RNN_TANH",
    seed: int = 0,
    is_test: bool = False,
) -> tuple[Tensor, Tensor | None, list[Tensor]]:
    """Dropout draws from the Machine's stream, so its state passes through."""
    drops = dropout_prob and num_layers > 1 and not is_test
    stream = next_stream(seed or None) if drops else None
    op = ops.Rnn(mode, hidden_size, num_layers, 2 if is_bidirec else 1, stream, dropout_prob)
    y, *state = run.outputs(op, x, sequence_length, *pre_state, *weight_list)
    return y, dropout_state_in, state


def coalesce(
    inputs: Sequence[Tensor], outputs: Sequence[Tensor], fused: Tensor, dtype: DTypeLike
) -> None:
    """Copy the inputs into `fused`, end to end, and make each output lie in its part."""
    arrays = [x._array for x in inputs]
    if any(array.dtype != numpy_dtype(dtype) for array in arrays):
        raise ValueError(f"(InvalidArgument) coalesce_tensor: every input must be {dtype}.")
    fused._rebind(np.concatenate([array.reshape(-1) for array in arrays]))
    start = 0
    for output, array in zip(outputs, arrays, strict=True):
        move_into(output, window_at(fused, start, array.shape))
        start += array.size


def coalesce_tensor(
    input: Sequence[Tensor],
    dtype: DTypeLike,
    copy_data: bool = False,
    set_constant: bool = False,
    persist_output: bool = False,
    constant: float = 0.0,
    use_align: bool = True,
    align_size: int = -1,
    size_of_dtype: int = -1,
    concated_shapes: Sequence[int] = (),
    concated_ranks: Sequence[int] = (),
) -> tuple[list[Tensor], Tensor | None]:
    """A program's variables have no memory to share, so there it gives no buffer."""
    refuse(
        "_C_ops.coalesce_tensor",
        copy_data=not copy_data,
        use_align=use_align,
        concated_shapes=concated_shapes or None,
    )
    if is_static():
        return list(input), None
    fused, *outputs = (Tensor._of(x._array, x._place) for x in (input[0], *input))
    coalesce(input, outputs, fused, dtype)
    return outputs, fused
