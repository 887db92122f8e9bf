"""Names that model files import."""

from simamp.framework.lacking import absent_function

recompute = absent_function("distributed.fleet.utils.recompute")
