"""A tiny language model in plain Paddle, whose weights do not depend on how it is split."""

import numpy as np
import paddle
from paddle import nn
from paddle.distributed import fleet

WORDS, WIDTH, BATCH, STEPS = 12, 4, 8, 3


def values(seed, *shape):
    return np.random.RandomState(seed).uniform(-0.7, 0.7, shape).astype("float32")


def batch(step):
    words = np.random.RandomState(step).randint(WORDS, size=(BATCH, 2)).astype("int64")
    return [paddle.to_tensor(words), paddle.to_tensor((words + 1) % WORDS)]


class Words(nn.Layer):
    """The embedding, which also serves as the head."""

    def __init__(self):
        super().__init__()
        self.weight = self.create_parameter([WORDS, WIDTH])
        self.weight.set_value(values(0, WORDS, WIDTH))

    def forward(self, words):
        return nn.functional.embedding(words, self.weight)

    def logits(self, x):
        return paddle.matmul(x, self.weight, transpose_y=True)


class Head(Words):
    forward = Words.logits


class Block(nn.Layer):
    def __init__(self, index, part=0, parts=1):
        super().__init__()
        if parts == 1:
            self.up = nn.Linear(WIDTH, 2 * WIDTH, bias_attr=False)
            self.down = nn.Linear(2 * WIDTH, WIDTH)
        else:
            self.up = fleet.meta_parallel.ColumnParallelLinear(
                WIDTH, 2 * WIDTH, has_bias=False, gather_output=False
            )
            self.down = fleet.meta_parallel.RowParallelLinear(
                2 * WIDTH, WIDTH, input_is_parallel=True
            )
        self.up.weight.set_value(np.split(values(10 + index, WIDTH, 2 * WIDTH), parts, 1)[part])
        self.down.weight.set_value(np.split(values(20 + index, 2 * WIDTH, WIDTH), parts, 0)[part])

    def forward(self, x):
        return x + self.down(paddle.tanh(self.up(x)))


def loss_of(logits, labels):
    return nn.functional.cross_entropy(logits.astype("float32"), labels)


def optimizer_of(model, clip):
    """So large an epsilon lets a wrongly scaled gradient show in the loss."""
    return paddle.optimizer.AdamW(
        0.1,
        epsilon=0.1,
        parameters=model.parameters(),
        grad_clip=nn.ClipGradByGlobalNorm(clip) if clip else None,
    )


def single_card_losses(blocks, tied=False, clip=None):
    """Of each step, and then of the first batch again."""
    words = Words()
    body = nn.Sequential(words, *map(Block, range(blocks)))
    head = words if tied else Head()
    optimizer, losses = optimizer_of(nn.LayerList([body, head]), clip), []
    for step in [*range(STEPS), 0]:
        inputs, labels = batch(step)
        loss = loss_of(head.logits(body(inputs)), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return losses
