"""A convolutional network at O2 in float16. Its batch norm stays in float32."""

import paddle
from paddle import nn

paddle.seed(3)
model = nn.Sequential(
    nn.Conv2D(3, 8, 3, padding=1),
    nn.BatchNorm2D(8),
    nn.ReLU(),
    nn.MaxPool2D(2),
    nn.Flatten(),
    nn.Linear(8 * 4 * 4, 5),
)
optimizer = paddle.optimizer.Adam(0.01, parameters=model.parameters())
model, optimizer = paddle.amp.decorate(model, optimizer, level="O2")
scaler = paddle.amp.GradScaler(init_loss_scaling=128)

images = paddle.randn([4, 3, 8, 8])
labels = paddle.randint(0, 5, [4])

for step in range(2):
    with paddle.amp.auto_cast(level="O2"):
        loss = nn.functional.cross_entropy(model(images), labels)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
    print(f"step {step}: loss {float(loss):.6f}")
