"""Running eager code by the rules of static programs, and saving it as one."""

from simamp.paddle.jit import api, dy2static, marker, translated_layer
from simamp.paddle.jit.api import load, save, to_static
from simamp.paddle.jit.dy2static.program_translator import StaticFunction
from simamp.paddle.jit.marker import not_to_static
from simamp.paddle.jit.translated_layer import TranslatedLayer

__all__ = [
    "StaticFunction", "TranslatedLayer", "api", "dy2static", "load", "marker", "not_to_static",
    "save", "to_static", "translated_layer",
]  # fmt: skip
