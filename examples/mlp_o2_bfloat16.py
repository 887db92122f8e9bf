"""A small regression at O2 in bfloat16, which needs master weights but no loss scaling."""

import paddle
from paddle import nn

paddle.seed(2)
model = nn.Sequential(nn.Linear(20, 32), nn.GELU(), nn.Linear(32, 1))
optimizer = paddle.optimizer.AdamW(0.01, parameters=model.parameters())
model, optimizer = paddle.amp.decorate(model, optimizer, level="O2", dtype="bfloat16")

features = paddle.randn([16, 20])
targets = features.mean(axis=1, keepdim=True)

for step in range(3):
    with paddle.amp.auto_cast(level="O2", dtype="bfloat16"):
        loss = nn.functional.mse_loss(model(features), targets)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    print(f"step {step}: loss {float(loss):.6f}")
