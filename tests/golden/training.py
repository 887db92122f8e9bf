"""A small training run, with a switch for each way of refactoring it."""

import warnings

import numpy as np

from simamp import paddle
from simamp.framework.runtime import warn


class Net(paddle.nn.Layer):
    def __init__(self, names, swapped):
        super().__init__()
        self.names, self.swapped = names, swapped
        for name, sizes in zip(names, [(8, 6), (6, 6), (6, 3)], strict=True):
            setattr(self, name, paddle.nn.Linear(*sizes))

    def forward(self, x):
        first, middle, last = (getattr(self, name) for name in self.names)
        h = first(x)
        if self.swapped:
            b, a = paddle.tanh(h), paddle.nn.functional.relu(h)
        else:
            a, b = paddle.nn.functional.relu(h), paddle.tanh(h)
        return last(middle(a + b))


def training(
    names=("first", "middle", "last"),
    swapped=False,
    black=None,
    metric=False,
    rate=0.1,
    scale=128.0,
    batch=4,
    steps=2,
    seed=0,
    warning=None,
    losses=None,
):
    def program():
        model, random = Net(names, swapped), np.random.default_rng(seed)
        optimizer = paddle.optimizer.SGD(rate, parameters=model.parameters())
        scaler = paddle.amp.GradScaler(init_loss_scaling=scale)
        if warning:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                warn(warning)
        for _ in range(steps):
            x = paddle.to_tensor(random.random((batch, 8)), "float32")
            with paddle.amp.auto_cast(custom_black_list=black):
                y = model(x)
                loss = (y * y).mean()
            if metric:
                y.argmax(1).astype("float32").mean()
            if losses is not None:
                losses.append(float(loss))
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.clear_grad()

    return program
