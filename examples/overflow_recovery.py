"""A loss scale that starts too high: steps are skipped until it fits, and then training goes on."""

import paddle
from paddle import nn

paddle.seed(5)
model = nn.Linear(8, 8)
optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
scaler = paddle.amp.GradScaler(init_loss_scaling=2.0**22, decr_ratio=0.125)

features = paddle.randn([8, 8])

for step in range(5):
    with paddle.amp.auto_cast():
        loss = nn.functional.mse_loss(model(features), features)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
    print(f"step {step}: loss {float(loss):.6f}")
