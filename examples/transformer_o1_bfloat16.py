"""One transformer block at O1 in bfloat16, with gradient clipping."""

import paddle
from paddle import nn


class Tagger(nn.Layer):
    def __init__(self, vocabulary, width):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width)
        self.block = nn.TransformerEncoderLayer(width, 2, 2 * width, activation="gelu")

    def forward(self, tokens):
        hidden = self.block(self.embedding(tokens))
        return paddle.matmul(hidden, self.embedding.weight, transpose_y=True)


paddle.seed(4)
model = Tagger(vocabulary=24, width=16)
clip = nn.ClipGradByGlobalNorm(1.0)
optimizer = paddle.optimizer.SGD(0.5, parameters=model.parameters(), grad_clip=clip)

tokens = paddle.randint(0, 24, [2, 6])

for step in range(2):
    with paddle.amp.auto_cast(level="O1", dtype="bfloat16"):
        loss = nn.functional.cross_entropy(model(tokens), tokens.flip(1))
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    print(f"step {step}: loss {float(loss):.6f}")
