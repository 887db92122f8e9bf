"""Gradients: backward passes, and layers with a gradient of their own."""

from simamp.paddle.autograd.backward_mode import backward
from simamp.paddle.autograd.py_layer import PyLayer, PyLayerContext
from simamp.paddle.base.dygraph.base import (
    enable_grad,
    grad,
    is_grad_enabled,
    set_grad_enabled,
)
from simamp.paddle.base.dygraph.base import no_grad_ as no_grad
