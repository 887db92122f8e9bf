"""Paddle's own hybrid fleet and parallel layers, on simamp's ranks."""

import json
from pathlib import Path

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.loading.alias import paddle_alias
from simamp.loading.source import choose
from tests.support import write

SCRIPT = Path(__file__).with_name("scripts") / "tensor_parallel.py"


def results(script, ranks, **options):
    return [json.loads(out.splitlines()[-1]) for out in simamp.run_ranks(script, ranks, **options)]


@pytest.fixture(scope="module", params=["a100", "xpu3"])
def ranks(request):
    """Ranks 0 and 1 share a model, as do 2 and 3. On the XPU there are only the first two."""
    return results(SCRIPT, 4 if request.param == "a100" else 2, device=request.param, strict=True)


def column(run, key):
    return np.array([step[key] for step in run])


def as_one_card(ranks, way):
    losses = np.mean([column(rank[way], "loss") for rank in ranks], axis=0)
    return losses, np.concatenate([column(rank[way], "up") for rank in ranks[:2]], axis=-1)


@pytest.mark.parametrize("way", ["tensor", "gathered", "sequence"])
def test_float32_follows_the_single_card(ranks, way):
    losses, weights = as_one_card(ranks, way)
    np.testing.assert_allclose(losses, column(ranks[0]["whole"], "loss"), rtol=2e-6)
    np.testing.assert_allclose(weights, column(ranks[0]["whole"], "up"), atol=2e-6)


@pytest.mark.parametrize("way", ["O1", "O2"])
def test_every_rank_skips_the_step_in_which_one_overflows(ranks, way):
    for rank in ranks:
        assert column(rank[way], "scale").tolist() == [64, 32, 32]
        assert rank[way][0]["up"] == rank[way][1]["up"] != rank[way][2]["up"]
    weights = as_one_card(ranks, way)[1]
    np.testing.assert_allclose(weights[2], ranks[0]["whole"][1]["up"], atol=1e-3)


def test_bfloat16_learns(ranks):
    first, second, third = as_one_card(ranks, "O2 bfloat16")[0]
    assert first == pytest.approx(ranks[0]["whole"][0]["loss"], rel=0.01)
    assert first > second > third


SHARDING = """
import json
import paddle
from paddle.distributed import fleet
from paddle.distributed.fleet.meta_optimizers import HybridParallelOptimizer


class Counting(HybridParallelOptimizer):
    steps = 0

    def step(self):
        self.steps += 1
        super().step()


strategy = fleet.DistributedStrategy()
strategy.hybrid_configs = {"dp_degree": 1, "sharding_degree": 2}
fleet.init(is_collective=True, strategy=strategy)


def train():
    paddle.seed(paddle.distributed.get_rank())
    model = fleet.distributed_model(paddle.nn.Linear(4, 4))
    clip = paddle.nn.ClipGradByGlobalNorm(0.1)
    inner = paddle.optimizer.SGD(0.5, parameters=model.parameters(), grad_clip=clip)
    optimizer = Counting(inner, fleet.get_hybrid_communicate_group(), strategy)
    scaler = fleet.distributed_scaler(paddle.amp.GradScaler(init_loss_scaling=8))
    scaler.scale(model(paddle.randn([3, 4])).square().mean()).backward()
    scaler.step(optimizer)
    assert isinstance(optimizer, HybridParallelOptimizer) and optimizer.steps == 1
    return type(model).__name__, model.parameters()[0].tolist()


before = train()
assert fleet.get_hybrid_communicate_group().get_sharding_parallel_group_src_rank() == 0
assert fleet.fleet._hcg is fleet.get_hybrid_communicate_group()
print(json.dumps([before, train()]))
"""


def test_the_built_in_fleet_hands_over_to_paddles_which_shards_alike(tmp_path):
    (ours, weights), (paddles, same) = results(write(tmp_path / "script.py", SHARDING), 2)[0]
    assert (ours, paddles) == ("Wrapper", "ShardingParallel")
    np.testing.assert_allclose(weights, same, rtol=1e-6)


def test_a_strategy_keeps_its_degrees_as_it_becomes_paddles():
    strategy = paddle.distributed.fleet.DistributedStrategy()
    strategy.hybrid_configs, strategy.find_unused_parameters = {"pp_degree": 2}, True
    strategy.hybrid_configs["pp_configs"].delay_scale_loss = True
    strategy.pipeline_configs = {"accumulate_steps": 4}
    assert strategy.hybrid_configs["pp_degree"] == 2
    assert strategy.hybrid_configs["pp_configs"].delay_scale_loss
    assert strategy.pipeline_configs["accumulate_steps"] == 4
    assert strategy.strategy.find_unused_parameters
    with pytest.raises(TypeError, match="not a attribute"):
        strategy.no_such_setting = 1


def test_fleet_can_be_preferred():
    with paddle_alias(choose(prefer=["paddle.distributed.fleet"])), simamp.simulate("a100"):
        from paddle.distributed import fleet

        fleet.init(is_collective=True)
        assert fleet.init.__self__ is fleet.fleet
        assert fleet.get_hybrid_communicate_group().topology().world_size() == 1


def test_auto_parallel_fails_by_name():
    dist = paddle.distributed
    with pytest.raises(simamp.UnsupportedError, match="ProcessMesh"):
        dist.shard_tensor(paddle.ones([2]), dist.ProcessMesh([0]), [dist.Replicate()])
