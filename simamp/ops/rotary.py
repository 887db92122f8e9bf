"""Rotary position embedding."""

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Arrays, Op, Saved, Shaped, Spec
from simamp.ops.shapes import has_rank, same_dtype


class Rotary(Op):
    """Takes q, k, v, sin, cos and position ids, all optional but q. Rotates the first three."""

    name = "fused_rotary_position_embedding"
    differentiable = 3
    fans_out = True
    #: Rotate neighbouring elements together, and not those half a head apart.
    neighbours: bool
    #: The axes are (position, batch, head, width), and not (batch, position, head, width).
    time_major: bool
    base: float

    def infer(self, q: Shaped, *others: Shaped | None) -> tuple[Spec | None, ...]:
        same_dtype(self, q, *others[:4])
        has_rank(self, q, 4)
        if q.shape[-1] % 2 or (others[2] is None) != (others[3] is None):
            raise self.invalid("the width of a head must be even, and sin and cos come together.")
        if (sin := others[2]) is not None and len(sin.shape) == 4 and sin.shape[::2] != (1, 1):
            paddle_rejects(self.invalid("The batch_size and num_heads of sin and cos must be 1."))
        return tuple(x if x is None else Spec(x.shape, x.dtype) for x in (q, *others[:2]))

    def forward(self, on: Arithmetic, q: Array, *others: Array | None) -> Arrays:
        sin, cos = self._tables(on, q, *others[2:])
        return tuple(x if x is None else x * cos + self._turned(x) * sin for x in (q, *others[:2]))

    def backward(self, on: Arithmetic, dy: Arrays, saved: Saved) -> Arrays:
        tables = (
            None if saved.inputs[index] is None else saved.input(index) for index in (3, 4, 5)
        )
        sin, cos = self._tables(on, saved.x, *tables)
        given = (
            np.zeros(x.shape, sin.dtype) if d is None and x is not None else d
            for d, x in zip(dy, saved.inputs, strict=False)
        )
        return tuple(d if d is None else d * cos - self._turned(d * sin) for d in given)

    def _turned(self, x: Array) -> Array:
        """Each pair (a, b) becomes (-b, a)."""
        if self.neighbours:
            return np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)
        front, back = np.split(x, 2, -1)
        return np.concatenate([-back, front], -1)

    def _tables(
        self, on: Arithmetic, q: Array, sin: Array | None, cos: Array | None, ids: Array | None
    ) -> tuple[Array, ...]:
        length, width = q.shape[0 if self.time_major else 1], q.shape[-1]
        positions = np.arange(length)[None] if ids is None else ids
        if sin is None or cos is None:
            pairs = np.arange(width) // 2 if self.neighbours else np.arange(width) % (width // 2)
            rates = 1 / on.power(
                np.asarray(self.base, q.dtype), (2 * pairs).astype(q.dtype) / width
            )
            angles = positions[..., None].astype(q.dtype) * rates
            tables = on.sin(angles), on.cos(angles)
        else:
            tables = sin.reshape(-1, width)[positions], cos.reshape(-1, width)[positions]
        return tuple((x.swapaxes(0, 1) if self.time_major else x)[:, :, None] for x in tables)
