"""Four cards at O2 in float16: two pipeline stages, each split over two by tensor parallelism."""

import paddle
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet.meta_parallel import (
    ColumnParallelLinear,
    LayerDesc,
    PipelineLayer,
    RowParallelLinear,
)
from paddle.distributed.fleet.utils.mix_precision_utils import (
    MixPrecisionLayer,
    MixPrecisionOptimizer,
)

strategy = fleet.DistributedStrategy()
strategy.hybrid_configs = {"dp_degree": 1, "mp_degree": 2, "pp_degree": 2}
strategy.pipeline_configs = {"accumulate_steps": 2, "micro_batch_size": 4}
fleet.init(is_collective=True, strategy=strategy, log_level="ERROR")
groups = fleet.get_hybrid_communicate_group()


class Block(nn.Layer):
    def __init__(self):
        super().__init__()
        self.up = ColumnParallelLinear(8, 16, has_bias=False, gather_output=False)
        self.down = RowParallelLinear(16, 8, has_bias=False, input_is_parallel=True)

    def forward(self, x):
        return self.down(nn.functional.relu(self.up(x)))


paddle.seed(7)
features = paddle.randn([8, 8])
fleet.meta_parallel.model_parallel_random_seed(7)

model = PipelineLayer(
    [LayerDesc(Block), LayerDesc(Block)], topology=groups.topology(), loss_fn=nn.MSELoss()
)
optimizer = paddle.optimizer.AdamW(0.01, parameters=model.parameters())
model, optimizer = paddle.amp.decorate(model, optimizer, level="O2")
MixPrecisionLayer(model)  # The micro-batches' gradients now add up in float32, as `main_grad`.
model = fleet.distributed_model(model)
optimizer = fleet.distributed_optimizer(MixPrecisionOptimizer(optimizer))
scaler = fleet.distributed_scaler(paddle.amp.GradScaler(init_loss_scaling=128))

for step in range(2):
    with paddle.amp.auto_cast(level="O2"):
        loss = model.train_batch([features, features], optimizer, scaler=scaler)
    if paddle.distributed.get_rank() == 0:
        print(f"step {step}: loss {loss.item():.6f}")
