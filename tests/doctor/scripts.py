"""A training script of one-element layers, whose values can be followed by hand."""

TRAINING = """
import paddle
from paddle import nn
import paddle.nn.functional as F

def linear(weight):
    return nn.Linear(1, 1, nn.initializer.Constant(weight), bias_attr=False)

model = {model}
optimizer = paddle.optimizer.SGD(1e-9, parameters=model.parameters())
scaler = paddle.amp.GradScaler({scaler})
for step in range({steps}):
    with paddle.amp.auto_cast({cast}):
        y = model(paddle.ones([1, 1]))
        loss = {loss}
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
    print(step, float(loss))
"""


def script(model="linear(1)", scaler="init_loss_scaling=8", cast="", loss="y.sum()", steps=3):
    return TRAINING.format(model=model, scaler=scaler, cast=cast, loss=loss, steps=steps)
