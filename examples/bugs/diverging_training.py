"""Training that survives an overflow on an A100, and gives NaN on an XPU2.

The loss scale has fallen below 1, so unscaling makes a gradient larger. XPU2 looks for overflow
before it unscales, and lets the infinity into the weights (Paddle pull request 61697).
"""

import paddle
from paddle import nn

paddle.seed(0)
model = nn.Linear(1, 1, weight_attr=nn.initializer.Constant(0.5), bias_attr=False)
optimizer = paddle.optimizer.AdamW(0.0625, parameters=model.parameters())
model, optimizer = paddle.amp.decorate(model, optimizer, level="O2")
scaler = paddle.amp.GradScaler(init_loss_scaling=0.5)

for size in (1, 1, 320, 1, 1, 1):
    with paddle.amp.auto_cast(level="O2"):
        output = model(paddle.full([1, 1], size))
    loss = output.astype("float32").square().mean()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
print(f"loss {float(loss):.4f}")
