"""Image models."""

from simamp.paddle.vision import models as models
from simamp.paddle.vision import ops as ops
