"""Names that model files import."""

from simamp.framework.lacking import absent_function

__all__ = ["recompute"]

recompute = absent_function("distributed.fleet.utils.recompute")
