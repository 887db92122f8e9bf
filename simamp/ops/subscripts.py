"""The shape that a subscript selects, by numpy's rules, where some dimension is dynamic."""

from collections.abc import Sequence
from types import EllipsisType

from simamp.engine.dimension import dynamic, is_dynamic
from simamp.engine.op import Op, Shape
from simamp.ops.shapes import broadcast

#: An item of a subscript. An index tensor is given by its shape.
Item = int | slice | EllipsisType | Shape | None


def selected(op: Op, shape: Shape, items: Sequence[Item]) -> Shape:
    """`items` has an ellipsis."""
    if items.count(...) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    skipped = len(shape) - sum(item is not None and item is not ... for item in items)
    if skipped < 0:
        raise IndexError(f"too many indices for the shape {list(shape)}")
    sizes = iter(shape)
    kept: list[int] = []
    #: The shape of each tensor or integer, by its place in `items`.
    picks: dict[int, Shape] = {}
    start = 0
    for place, item in enumerate(items):
        if item is None:
            kept.append(1)
        elif isinstance(item, EllipsisType):
            kept += [next(sizes) for _ in range(skipped)]
        elif isinstance(item, slice):
            kept.append(_length(item, next(sizes)))
        else:
            n = next(sizes)
            if isinstance(item, int) and not max(item, ~item) < n:
                raise IndexError(f"index {item} is out of bounds for size {n}")
            start = start if picks else len(kept)
            picks[place] = () if isinstance(item, int) else item
    # Picks that stand together give their dimensions in place. Others give theirs first.
    if picks and max(picks) - min(picks) >= len(picks):
        start = 0
    return (*kept[:start], *broadcast(op, (), *picks.values()), *kept[start:])


def _length(part: slice, size: int) -> int:
    if not is_dynamic(size):
        return len(range(*part.indices(size)))
    start, stop, step = part.start or 0, part.stop, part.step or 1
    if (start, stop, step) == (0, None, 1):
        return size
    if step < 0 or (start < 0) != (stop is None or stop < 0):
        return dynamic()
    # Both ends count from one side. The dimension may fall short of them, but one element is
    # taken to be there, as for an integer.
    length = len(range(start, stop or 0, step))
    return length if length <= 1 else dynamic(when_full=length)
