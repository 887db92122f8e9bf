"""Trains a small language model on 4 ranks, as tensor 2 x data 2, and whole on each for comparison.

It prints, for each way of training, every step's loss and loss scale, and one of the weights.
In float16, one gradient of the last rank overflows in the second step.
"""

import json

import numpy as np
import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet import meta_parallel as mp
from paddle.distributed.fleet.utils import sequence_parallel_utils as sp
from paddle.optimizer import AdamW, Momentum

WORDS, WIDTH, LENGTH, BATCH, STEPS = 12, 8, 4, 4, 3
#: The shape of each parameter, and the axis along which the ranks split it.
LAYOUT = {
    "words.weight": ((WORDS, WIDTH), 0),
    "norm.weight": ((WIDTH,), None),
    "norm.bias": ((WIDTH,), None),
    "up.weight": ((WIDTH, 2 * WIDTH), 1),
    "up.bias": ((2 * WIDTH,), 0),
    "down.weight": ((2 * WIDTH, WIDTH), 0),
    "down.bias": ((WIDTH,), None),
    "head.weight": ((WIDTH, WORDS), 1),
}

strategy = fleet.DistributedStrategy()
strategy.hybrid_configs = {"dp_degree": dist.get_world_size() // 2, "mp_degree": 2}
fleet.init(is_collective=True, strategy=strategy, log_level="ERROR")
topology = fleet.get_hybrid_communicate_group()


class Model(nn.Layer):
    def __init__(self, split):
        super().__init__()
        self.split = split
        self.norm = nn.LayerNorm(WIDTH)
        if split is None:
            self.words = nn.Embedding(WORDS, WIDTH)
            self.up, self.down = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)
            self.head = nn.Linear(WIDTH, WORDS, bias_attr=False)
            self.loss = nn.CrossEntropyLoss(reduction="none")
            return
        by_columns, by_rows = mp.ColumnParallelLinear, mp.RowParallelLinear
        if split == "sequence":
            by_columns, by_rows = sp.ColumnSequenceParallelLinear, sp.RowSequenceParallelLinear
            for parameter in self.norm.parameters():
                sp.mark_as_sequence_parallel_parameter(parameter)
        gathers = split == "gathered"
        self.words = mp.VocabParallelEmbedding(WORDS, WIDTH)
        self.up = by_columns(WIDTH, 2 * WIDTH, has_bias=True, gather_output=False)
        self.down = by_rows(2 * WIDTH, WIDTH, has_bias=True, input_is_parallel=True)
        self.head = mp.ColumnParallelLinear(WIDTH, WORDS, has_bias=False, gather_output=gathers)
        self.loss = nn.CrossEntropyLoss(reduction="none") if gathers else mp.ParallelCrossEntropy()

    def forward(self, ids, labels):
        x = self.words(ids)
        if self.split == "sequence":
            x = sp.ScatterOp.apply(x)
        x = x + self.down(paddle.tanh(self.up(self.norm(x))))
        if self.split == "sequence":
            x = sp.GatherOp.apply(x)
        return self.loss(self.head(x), labels.unsqueeze(-1)).mean()


def train(split, level="O0", dtype="float16"):
    random, model = np.random.RandomState(0), Model(split)
    for name, (shape, axis) in LAYOUT.items():
        values = random.uniform(-0.5, 0.5, shape).astype("float32")
        if split and axis is not None:
            values = np.split(values, 2, axis)[topology.get_model_parallel_rank()]
        model.state_dict()[name].set_value(np.ascontiguousarray(values))
    ids, labels = random.randint(WORDS, size=(2, LENGTH, BATCH)).astype("int64")
    labels[0, 0] = -100
    clip = nn.ClipGradByGlobalNorm(0.25)
    # Adam would hide a wrong norm, and Momentum has no kernel for bfloat16.
    kind, rate = (AdamW, 0.05) if dtype == "bfloat16" else (Momentum, 0.5)
    optimizer = kind(rate, parameters=model.parameters(), grad_clip=clip)
    scales = level != "O0" and dtype == "float16"
    scaler = paddle.amp.GradScaler(enable=scales, init_loss_scaling=64)
    if level == "O2":
        model, optimizer = paddle.amp.decorate(model, optimizer, "O2", dtype)
    up, copies = model.up.weight, topology.get_data_parallel_world_size()
    if split == "sequence":
        sp.register_sequence_parallel_allreduce_hooks(model, 1, False)
    if split:
        model, optimizer = fleet.distributed_model(model), fleet.distributed_optimizer(optimizer)
        scaler, share = fleet.distributed_scaler(scaler), topology.get_data_parallel_rank()
        ids, labels = (np.split(x, copies, 1)[share].copy() for x in (ids, labels))
    history = []
    for step in range(STEPS):
        with paddle.amp.auto_cast(level != "O0", level=level, dtype=dtype):
            loss = model(paddle.to_tensor(ids), paddle.to_tensor(labels))
        scaler.scale(loss).backward()
        if scales and step == 1 and dist.get_rank() == dist.get_world_size() - 1:
            with paddle.no_grad():
                up.grad.scale_(float("inf"))
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()
        scale = scaler._scale.item() if scales else 1
        history.append({"loss": float(loss), "scale": scale, "up": up.astype("float32").tolist()})
    return history


runs = {"whole": train(None)} | {way: train(way) for way in ("tensor", "gathered", "sequence")}
runs["O1"] = train("tensor", "O1")
runs["O2"] = train("sequence", "O2")
runs["O2 bfloat16"] = train("tensor", "O2", "bfloat16")
print(json.dumps(runs))
