"""Activations and updates through Paddle's API, and the same from models of the kernels."""

import numpy as np

from simamp import paddle
from tests.h100_inputs import DTYPES, operand

F = paddle.nn.functional
_EDGES = [0, -0.0, 1, -1, 3, -3, 20, 21, 88, -88, -100, 6e4, 1e-7, 1e-39, np.inf, -np.inf, np.nan]

#: The call, and the model's name and arguments.
ACTIVATIONS = {
    **{
        name: (getattr(F, name), name, {})
        for name in ("relu", "sigmoid", "silu", "softplus", "hardswish", "gelu")
    },
    **{
        name: (getattr(paddle, name), name, {})
        for name in ("tanh", "exp", "log", "sqrt", "rsqrt", "sin", "cos", "square", "reciprocal")
    },
    "approximate gelu": (lambda x: F.gelu(x, approximate=True), "gelu", {"approximate": True}),
    **{f"pow {y}": (lambda x, y=y: paddle.pow(x, y), "pow", {"y": y}) for y in (3, -0.75, 2.3)},
}
_ADAM = {"beta1": 0.9, "beta2": 0.98, "epsilon": 1e-6}
#: The optimizer and its arguments.
UPDATES = {
    "sgd": ("SGD", {}),
    "adam": ("Adam", _ADAM),
    "merged adam": ("Adam", _ADAM | {"use_multi_tensor": True}),
    "adamw": ("AdamW", _ADAM | {"weight_decay": 0.07}),
    **{
        f"momentum {nesterov} {decay} {merged}": (
            "Momentum",
            {
                "momentum": 0.9, "use_nesterov": nesterov, "weight_decay": decay,
                "rescale_grad": 0.3, "use_multi_tensor": merged,
            },
        )
        for nesterov, decay, merged in [
            (False, None, False), (False, 0.01, True), (True, None, True), (True, 0.01, False)
        ]
    },
}  # fmt: skip
_RATE, _STEPS = 0.013, 3


def tensor(x, *, trainable=False):
    result = paddle.to_tensor(x.astype(np.float32)).astype(x.dtype.name)
    result.stop_gradient = not trainable
    return result


def wide(x):
    """As float32, with one pattern for NaN."""
    x = x.astype("float32").numpy() if isinstance(x, paddle.Tensor) else x.astype(np.float32)
    return np.where(np.isnan(x), np.float32(np.nan), x)


def inputs(size, dtype):
    x = operand(1, (size,), dtype, 1)
    if size > len(_EDGES):
        x[: len(_EDGES)] = np.float32(_EDGES).astype(DTYPES[dtype])
    return x, operand(2, (size,), dtype)


def with_gradients(function, dy, *arrays):
    tensors = [tensor(x, trainable=True) for x in arrays]
    y = function(*tensors)
    return [wide(y), *map(wide, paddle.grad(y, tensors, tensor(dy)))]


def activation(name, size, dtype):
    x, dy = inputs(size, dtype)
    return with_gradients(ACTIVATIONS[name][0], dy, x)


def modelled_activation(models, name, size, dtype):
    (x, dy), (_, op, options) = inputs(size, dtype), ACTIVATIONS[name]
    model = models.activations
    return [wide(model.forward(op, x, **options)), wide(model.backward(op, x, dy, **options))]


def arithmetic(size, dtype):
    (x, dy), b = inputs(size, dtype), operand(3, (size,), dtype)
    scaled = [
        wide(paddle.scale(tensor(x), -1.7, bias, after))
        for bias in (0, 0.3)
        for after in (True, False)
    ]
    (unscaled,), _ = paddle._C_ops.check_finite_and_unscale_([tensor(x)], paddle.to_tensor([3.0]))
    return [*with_gradients(paddle.divide, dy, x, b), *scaled, wide(unscaled)]


def modelled_arithmetic(models, size, dtype):
    (x, dy), b = inputs(size, dtype), operand(3, (size,), dtype)
    model = models.optimizers
    scaled = [model.scale(x, -1.7, bias, after) for bias in (0, 0.3) for after in (True, False)]
    return list(map(wide, [*models.activations.divide(x, b, dy), *scaled, model.unscale(x, 3)[0]]))


def _gradients(size, dtype):
    return [operand(5 + step, (size,), dtype, -3) for step in range(_STEPS)]


def update(name, size, dtype, master, **more):
    kind, options = UPDATES[name]
    p = paddle.create_parameter([size], dtype)
    paddle.assign(tensor(operand(4, (size,), dtype, -3)), p)
    optimizer = getattr(paddle.optimizer, kind)(
        _RATE, parameters=[p], multi_precision=master, **options, **more
    )
    for g in _gradients(size, dtype):
        p.backward(tensor(g))
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)
    return [wide(x) for x in (p, *optimizer._master_weights.values())]


def modelled_update(models, name, size, dtype, master):
    (kind, options), model = UPDATES[name], models.optimizers
    options = {key: value for key, value in options.items() if key != "use_multi_tensor"}
    p = operand(4, (size,), dtype, -3).astype(np.float32 if master else DTYPES[dtype])
    m = v = np.zeros(size, p.dtype if kind == "Momentum" else np.float32)
    powers = betas = np.float32([_ADAM["beta1"], _ADAM["beta2"]])
    for g in _gradients(size, dtype):
        if kind == "SGD":
            new = model.sgd(p, g, _RATE)
        elif kind == "Momentum":
            new, v = model.momentum(p, g, v, _RATE, **options)
        else:
            new, m, v = model.adam(p, g, m, v, *powers, _RATE, **options)
        p, powers = new.astype(p.dtype), powers * betas
    return [wide(p.astype(DTYPES[dtype])), *([p] if master else [])]


def precisions(name):
    """Each a dtype, and whether there are master weights. The card has no bfloat16 Momentum."""
    halves = ["float16"] if UPDATES[name][0] == "Momentum" else ["float16", "bfloat16"]
    return [("float32", False), *((dtype, master) for dtype in halves for master in (False, True))]
