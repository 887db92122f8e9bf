"""The counters behind names such as `linear_0.w_0`."""

from simamp.paddle.base.unique_name import generate, guard, switch

__all__ = ["generate", "guard", "switch"]
