"""A small classifier at O1 in float16, with dynamic loss scaling."""

import numpy as np
import paddle
from paddle import nn

paddle.seed(1)
model = nn.Sequential(nn.Linear(20, 32), nn.ReLU(), nn.Linear(32, 4))
optimizer = paddle.optimizer.Momentum(0.1, parameters=model.parameters())
scaler = paddle.amp.GradScaler(init_loss_scaling=1024)

features = paddle.randn([16, 20])
labels = paddle.to_tensor(np.arange(16) % 4)

for step in range(3):
    with paddle.amp.auto_cast(level="O1"):
        loss = nn.functional.cross_entropy(model(features), labels)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
    print(f"step {step}: loss {float(loss):.6f}")
