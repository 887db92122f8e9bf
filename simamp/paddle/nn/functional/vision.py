"""Reading images at given points."""

from simamp.paddle._C_ops import grid_sample

__all__ = ["grid_sample"]
