"""What the first release did on several cards still needs no Paddle to borrow from."""

import pytest

import simamp
from tests.support import write

PROGRAM = """
import paddle, simamp
import paddle.distributed as dist
from paddle.distributed import fleet

strategy = fleet.DistributedStrategy()
strategy.hybrid_configs = {"dp_degree": 1, "mp_degree": 1, "pp_degree": 1, "sharding_degree": 2}
fleet.init(is_collective=True, strategy=strategy)
paddle.seed(dist.get_rank())

x, gathered = paddle.to_tensor([dist.get_rank() + 1]), []
dist.all_gather(gathered, x)
dist.all_reduce(x, sync_op=False).wait()
dist.reduce(x, 0, group=dist.new_group([0, 1]))
dist.broadcast(x, 0)
dist.barrier()
assert (paddle.concat(gathered).tolist(), x.item()) == ([1, 2], 6)
try:
    dist.reduce_scatter(x, gathered)
except simamp.UnsupportedError:
    print("no source")

replica = paddle.nn.Linear(8, 8)
replicated = paddle.DataParallel(replica)
h = replicated(paddle.randn([1, 4, 2, 8]))
paddle.nn.functional.scaled_dot_product_attention(h, h, h, is_causal=True).sum().backward()

shard = paddle.nn.Linear(2, 2)
clip = paddle.nn.ClipGradByGlobalNorm(1.0)
optimizer = paddle.optimizer.AdamW(parameters=shard.parameters(), grad_clip=clip)
sharded, optimizer = fleet.distributed_model(shard), fleet.distributed_optimizer(optimizer)
scaler, before = fleet.distributed_scaler(paddle.amp.GradScaler()), shard.weight.tolist()
scaler.scale(sharded(paddle.randn([2, 2])).sum()).backward()
scaler.step(optimizer)
assert shard.weight.tolist() != before
print(replica.weight.grad.tolist(), shard.weight.tolist())
"""


@pytest.mark.slow
def test_collectives_data_parallelism_sharding_and_attention(without_source, tmp_path):
    first, second = simamp.run_ranks(write(tmp_path / "script.py", PROGRAM), 2, device="a100")
    assert first == second
    assert first.startswith("no source")
