"""A gradient that overflows only when it is unscaled (Paddle pull request 61697)."""

import paddle

weight = paddle.create_parameter(
    [1], "float16", default_initializer=paddle.nn.initializer.Constant(1)
)
optimizer = paddle.optimizer.SGD(0.5, parameters=[weight], multi_precision=True)
scaler = paddle.amp.GradScaler(init_loss_scaling=0.5)

with paddle.amp.auto_cast():
    loss = (weight.astype("float32") * 80000).sum()
scaler.scale(loss).backward()
scaler.step(optimizer)
scaler.update()
print(f"weight {weight.item()}, scale {scaler.state_dict()['scale'][0]}")
