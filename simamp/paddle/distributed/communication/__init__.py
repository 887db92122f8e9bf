"""Collective calls among ranks."""

from simamp.paddle.distributed.communication.all_gather import all_gather
from simamp.paddle.distributed.communication.all_reduce import all_reduce
from simamp.paddle.distributed.communication.broadcast import broadcast
from simamp.paddle.distributed.communication.group import (
    barrier,
    destroy_process_group,
    get_group,
    is_initialized,
)
from simamp.paddle.distributed.communication.reduce import ReduceOp, reduce
