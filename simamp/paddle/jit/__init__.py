"""Running eager code by the rules of static programs."""

from simamp.paddle.jit import api, dy2static, marker
from simamp.paddle.jit.api import load, save, to_static
from simamp.paddle.jit.dy2static.program_translator import StaticFunction
from simamp.paddle.jit.marker import not_to_static

__all__ = [
    "StaticFunction", "api", "dy2static", "load", "marker", "not_to_static", "save", "to_static",
]  # fmt: skip
