"""Attention whose scores overflow float16, because they are divided only after the product."""

import sys

import paddle
from paddle import nn

WORDS, WIDTH = 50, 32


class Attention(nn.Layer):
    def __init__(self, gain):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH, weight_attr=nn.initializer.Constant(gain))
        self.project = nn.Linear(WIDTH, 3 * WIDTH)

    def forward(self, x):
        q, k, v = self.project(self.norm(x)).chunk(3, axis=-1)
        if "--divide-first" in sys.argv:
            scores = paddle.matmul(q / WIDTH**0.5, k, transpose_y=True)
        else:
            scores = paddle.matmul(q, k, transpose_y=True) / WIDTH**0.5
        return x + nn.functional.softmax(scores) @ v / 100


model = nn.Sequential(
    nn.Embedding(WORDS, WIDTH), Attention(gain=1), Attention(gain=115), nn.Linear(WIDTH, WORDS)
)
optimizer = paddle.optimizer.AdamW(1e-3, parameters=model.parameters())
scaler = paddle.amp.GradScaler(init_loss_scaling=1024)

for _ in range(4):
    words = paddle.randint(0, WORDS, [4, 16])
    with paddle.amp.auto_cast():
        loss = nn.functional.cross_entropy(model(words), words)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
    print(f"loss {float(loss):.4f}")
