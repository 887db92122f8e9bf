"""Making a loss scaler agree across the ranks."""

from types import MethodType
from typing import TYPE_CHECKING, Any

from simamp.framework.fleet_state import is_plain, keep_main_grads, stays_plain
from simamp.framework.gradients import with_gradients
from simamp.framework.handover import built_in_if
from simamp.framework.optimizing import Stepper
from simamp.framework.runtime import current_machine
from simamp.paddle import _C_ops, _legacy_C_ops
from simamp.paddle.distributed.communication import ReduceOp, all_reduce
from simamp.paddle.distributed.communication.group import Group
from simamp.paddle.distributed.fleet.fleet import is_sharded
from simamp.paddle.tensor import to_tensor

if TYPE_CHECKING:
    from simamp.paddle.amp import GradScaler

__all__ = ["distributed_scaler"]


@built_in_if(is_plain)
def distributed_scaler(scaler: Any) -> Any:
    """Under data parallelism an infinity reaches every rank by itself, so nothing changes."""
    if is_sharded():
        scaler._unscale = MethodType(_unscale_on_every_rank, scaler)
    return scaler


def _unscale_on_every_rank(scaler: "GradScaler", optimizer: Stepper) -> None:
    """As in Paddle, this does not note that it ran: `unscale_` and then `step` unscale twice."""
    if not scaler._enable:
        return
    if not stays_plain(unless=keep_main_grads(optimizer._parameter_list)):
        distributed_scaler(scaler)._unscale(optimizer)  # Paddle's fleet has taken over since.
        return
    gradients = [gradient for _, gradient in with_gradients(optimizer._parameter_list)]
    with current_machine().scope(phase="scaler"):
        found = to_tensor([False])
        for dtype in ("float16", "bfloat16", "float32"):
            if group := [g for g in gradients if g._array.dtype.name == dtype]:
                flag = to_tensor([False])
                _legacy_C_ops.check_finite_and_unscale(group, scaler._scale, group, flag)
                found = _C_ops.bitwise_or(found, flag)
        found = found.cast("int32")
        all_reduce(found, ReduceOp.MAX, group=Group())
        scaler._found_inf = found.cast("bool")
