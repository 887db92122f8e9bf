"""Gradients: backward passes, hooks, and layers with a gradient of their own."""

from simamp.paddle.autograd.backward_mode import backward, grad
from simamp.paddle.autograd.grad_mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from simamp.paddle.autograd.py_layer import PyLayer, PyLayerContext

__all__ = [
    "PyLayer", "PyLayerContext", "backward", "enable_grad", "grad", "is_grad_enabled", "no_grad",
    "set_grad_enabled",
]  # fmt: skip
