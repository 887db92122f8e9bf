"""The ops whose shapes depend on values."""

from collections.abc import Sequence

from simamp.arithmetic.formats import BOOL
from simamp.framework.arguments import with_out
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.runtime import composition, current_machine
from simamp.framework.tensor import Tensor, run
from simamp.ops.creation import Cast
from simamp.ops.indexing import Slice
from simamp.ops.searching import Nonzero, Unique

__all__ = ["nonzero", "restrict_nonzero", "unique"]


@with_out
def nonzero(condition: Tensor) -> Tensor:
    if _predates_nonzero() and condition._array.dtype != BOOL:
        run(Cast(BOOL), condition)  # Its recordings have this line instead.
    return run(Nonzero(), condition)


def restrict_nonzero(condition: Tensor, total_true_num: int) -> Tensor:
    """`nonzero`, for a caller who knows the count. Given a wrong one, a card writes astray."""
    found = nonzero(condition)
    if found.shape[0] not in (total_true_num, -1):
        raise ValueError(
            f"(InvalidArgument) restrict_nonzero: {found.shape[0]} elements are not zero, "
            f"but total_true_num is {total_true_num}."
        )
    return found


def positions(mask: Tensor) -> list[Tensor]:
    """For each axis, where along it the elements that are not zero lie."""
    found = nonzero(mask)
    if _predates_nonzero() and current_machine().mode.has_values:
        return [Tensor._of(column.copy(), found._place) for column in found._array.T]
    return [run(Slice((slice(None), axis)), found) for axis in range(found.shape[1])]


def _predates_nonzero() -> bool:
    return composition() < Nonzero.recorded_since


def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Sequence[int] = (),
    dtype: DTypeLike = "int64",
    is_sorted: bool = True,
) -> tuple[Tensor, ...]:
    """Gives four results, with None for those not asked for. They are always sorted."""
    along = axis[0] if axis else None
    op = Unique(along, return_index, return_inverse, return_counts, numpy_dtype(dtype))
    return tuple(run.outputs(op, x))
