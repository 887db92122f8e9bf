"""Names that model files import."""

from simamp.paddle._lacking import absent_function

recompute = absent_function("distributed.fleet.utils.recompute")
