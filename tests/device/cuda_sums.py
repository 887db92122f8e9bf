"""Calls that end in a sum, each made through Paddle's API and through the reference models.

A case is `(kind, shape, option)`. `through_paddle` and `through_models` must agree on it.
"""

import hashlib

import numpy as np

from simamp import paddle
from tests.h100_inputs import operand

F = paddle.nn.functional
EPSILON = 1e-5


def digest(arrays):
    return hashlib.sha256(b"".join(np.asarray(x).tobytes() for x in arrays)).hexdigest()[:12]


def _operands(shape, dtype):
    return operand(1, shape, dtype), operand(2, shape, dtype)


def _labels(shape, dtype, soft):
    if soft:
        return np.abs(operand(3, shape, dtype, -4))
    labels = np.arange(shape[0])[:, None] * 7919 % shape[1]
    labels[2:3] = -100
    return labels


def _parameters(shape, dtype, option):
    """`option` is "bare", "same" or "float32"."""
    dtype = dtype if option == "same" else option
    return [None if option == "bare" else operand(seed, shape[1:], dtype) for seed in (4, 5)]


def _leaf(x):
    return x if x is None else paddle.to_tensor(x, stop_gradient=False)


def _with_gradients(y, dy, *leaves):
    y.backward(paddle.to_tensor(dy))
    return [y, *(leaf.grad for leaf in leaves if leaf is not None)]


def through_paddle(kind, shape, option, dtype):
    values, dy = _operands(shape, dtype)
    x = _leaf(values)
    match kind:
        case "sum":
            results = [paddle.sum(x, option), paddle.mean(x, option)]
        case "bias":
            bias = _leaf(operand(3, option, dtype))
            results = _with_gradients(x + bias, dy, bias)[1:]
        case "mean_all" | "squared_l2_norm":
            results = [getattr(paddle._C_ops, kind)(x)]
        case "softmax" | "log_softmax":
            y = getattr(F, kind)(x, option)
            results = [y] if shape[option] >= 100_000 else _with_gradients(y, dy, x)
        case "cross_entropy":
            labels = paddle.to_tensor(_labels(shape, dtype, option))
            loss, p = F.softmax_with_cross_entropy(x, labels, option, return_softmax=True)
            results = [p, *_with_gradients(loss, dy[:, :1], x)]
        case "layer_norm":
            parameters = [_leaf(each) for each in _parameters(shape, dtype, option)]
            y = F.layer_norm(x, shape[1], *parameters, EPSILON)
            results = _with_gradients(y, dy, x, *parameters)
    return [result.numpy() for result in results]


def through_models(models, kind, shape, option, dtype):
    x, dy = _operands(shape, dtype)
    match kind:
        case "sum":
            return [models.sums.sum_(x, option), models.sums.mean(x, option)]
        case "bias":
            padded = (1,) * (len(shape) - len(option)) + option
            return [models.sums.sum_(dy, [axis for axis, n in enumerate(padded) if n == 1])]
        case "mean_all" | "squared_l2_norm":
            return [getattr(models.sums, kind)(x)]
        case "softmax" | "log_softmax":
            y = models.softmax.softmax(x, option, kind == "log_softmax")
            if shape[option] >= 100_000:
                return [y]
            return [y, models.softmax.softmax_grad(y, dy, option, kind == "log_softmax")]
        case "cross_entropy":
            labels = _labels(shape, dtype, option)
            loss, p, dx = models.softmax.cross_entropy(x, labels, dy[:, :1], option)
            return [p, loss, dx]
        case "layer_norm":
            weight, bias = _parameters(shape, dtype, option)
            y, *moments = models.layer_norm.forward(x, weight, bias, EPSILON)
            if weight is None:
                return [y, models.layer_norm.bare_backward(x, *moments, dy, EPSILON)]
            return [y, *models.layer_norm.backward(x, weight, *moments, dy, EPSILON)]
