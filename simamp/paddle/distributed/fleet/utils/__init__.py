"""Names that model files import, so that they load even without Paddle's source."""

from simamp.framework.lacking import absent_function, unless_borrowed

__all__ = ["recompute"]

recompute = unless_borrowed(absent_function("distributed.fleet.utils.recompute"))
