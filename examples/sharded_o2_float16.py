"""Two cards that each keep half of the optimizer's state, at O2 in float16."""

import paddle
from paddle import nn
from paddle.distributed import fleet

strategy = fleet.DistributedStrategy()
strategy.hybrid_configs = {"dp_degree": 1, "sharding_degree": paddle.distributed.get_world_size()}
fleet.init(is_collective=True, strategy=strategy)
rank = paddle.distributed.get_rank()

paddle.seed(7 + rank)
model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8))
optimizer = paddle.optimizer.AdamW(0.01, parameters=model.parameters())
model, optimizer = paddle.amp.decorate(model, optimizer, level="O2")
model = fleet.distributed_model(model)
optimizer = fleet.distributed_optimizer(optimizer)
scaler = fleet.distributed_scaler(paddle.amp.GradScaler(init_loss_scaling=128))

features = paddle.randn([8, 8])

for step in range(2):
    with paddle.amp.auto_cast(level="O2"):
        loss = nn.functional.mse_loss(model(features), features)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
    if rank == 0:
        print(f"step {step}: loss {float(loss):.6f}")
