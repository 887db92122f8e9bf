"""The state of eager mode."""

from simamp.framework.runtime import Tracer

__all__ = ["Tracer"]
