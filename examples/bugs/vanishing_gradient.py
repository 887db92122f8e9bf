"""Small gradients vanish during unscaling at O2 (PaddleDetection pull request 8305)."""

import sys

import paddle

model = paddle.nn.Linear(1, 1, bias_attr=False)
optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
model, optimizer = paddle.amp.decorate(
    model, optimizer, "O2", master_grad="--master-grad" in sys.argv
)
scaler = paddle.amp.GradScaler(init_loss_scaling=65536)

with paddle.amp.auto_cast(level="O2"):
    output = model(paddle.ones([1, 1]))
scaler.scale(output.astype("float32").sum() * 2**-26).backward()
scaler.unscale_(optimizer)
print(model.weight.grad.dtype, f"{model.weight.grad.item():.8g}")
