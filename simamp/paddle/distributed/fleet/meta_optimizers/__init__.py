"""Paddle's import paths for the sharding optimizers."""

from simamp.paddle.distributed.fleet.meta_optimizers.dygraph_optimizer import *
