"""`paddle_rejects`, for the modules of `simamp.paddle`, which keep away from the engine."""

from simamp.engine.mismatch import paddle_rejects

__all__ = ["paddle_rejects"]
