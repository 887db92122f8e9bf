import json
import os

import pytest

import simamp
from simamp import paddle
from simamp.engine.machine import current_machine
from tests.support import write

START = """
import json, os, sys
import paddle
import paddle.distributed as dist
from paddle.distributed import fleet
dist.init_parallel_env()
rank = dist.get_rank()
"""
TRAINING = """
import simamp
strategy = fleet.DistributedStrategy()
strategy.hybrid_configs = {sys.argv[1]: 2}
fleet.init(is_collective=True, strategy=strategy)
paddle.seed(rank)
model = paddle.nn.Sequential(paddle.nn.Linear(4, 6), paddle.nn.Tanh(), paddle.nn.Linear(6, 4))
optimizer = fleet.distributed_optimizer(paddle.optimizer.AdamW(0.01, parameters=model.parameters()))
simamp.inject("inf", gradient_of=model[0].weight, step=1, rank=1)
model = fleet.distributed_model(model)
scaler = fleet.distributed_scaler(paddle.amp.GradScaler(init_loss_scaling=64))
x, history = paddle.randn([5, 4]), []
for step in range(3):
    with paddle.amp.auto_cast():
        loss = paddle.nn.functional.mse_loss(model(x), x)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
    history.append([scaler._scale.item(), [p.tolist() for p in model.parameters()]])
print(json.dumps(history))
"""


@pytest.fixture
def ranks(tmp_path):
    def run(code, count=2, **options):
        outputs = simamp.run_ranks(write(tmp_path / "script.py", START + code), count, **options)
        return [json.loads(output.splitlines()[-1]) for output in outputs]

    return run


def test_collectives_round_in_rank_order(ranks):
    code = """
total = paddle.to_tensor([[2048, 60000], [1, 60000], [1, -60000]][rank], "float16")
dist.all_reduce(total)
top, shared, gathered = paddle.to_tensor([rank]), paddle.to_tensor([rank]), []
dist.all_gather(gathered, top)
dist.reduce(top, 1, dist.ReduceOp.MAX)
dist.broadcast(shared, 2)
dist.barrier()
gathered = [x.item() for x in gathered]
print(json.dumps([total.tolist(), top.item(), shared.item(), gathered, str(top.place)]))
"""
    expected = [
        [[2048, float("inf")], top, 2, [0, 1, 2], f"Place(gpu:{rank})"]
        for rank, top in enumerate((0, 2, 2))
    ]
    assert ranks(code, 3) == expected


@pytest.mark.parametrize("device", ["a100", "xpu3"])
@pytest.mark.slow
def test_sharded_and_unsharded_training_agree_and_all_ranks_skip_an_overflow(ranks, device):
    plain, sharded = (
        ranks(TRAINING, args=[degree], device=device) for degree in ("dp_degree", "sharding_degree")
    )
    assert plain[0] == plain[1] == sharded[0] == sharded[1]
    scales, weights = zip(*plain[0], strict=True)
    assert scales == (64, 32, 32)
    assert weights[0] == weights[1] != weights[2]


def test_no_sync_and_decorating_a_sharding_optimizer(ranks):
    code = """
layer = paddle.nn.Linear(1, 1, bias_attr=False)
model, seen = paddle.DataParallel(layer), []
with model.no_sync():
    model(paddle.full([1, 1], rank + 1.0)).backward()
seen.append(layer.weight.grad.item())
model(paddle.zeros([1, 1])).backward()
seen.append(layer.weight.grad.item())
inner = paddle.optimizer.AdamW(parameters=layer.parameters())
paddle.amp.decorate(layer, fleet.meta_optimizers.DygraphShardingOptimizer(inner, None), "O2")
print(json.dumps([*seen, inner._multi_precision]))
"""
    assert ranks(code) == [[1, 1.5, True], [2, 1.5, True]]


def test_data_parallel_waits_for_the_outermost_backward_pass(ranks):
    code = """
class Again(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x, layer):
        ctx.x, ctx.layer = x.detach(), layer
        return layer(x)

    @staticmethod
    def backward(ctx, dy):
        ctx.x.stop_gradient = False
        with paddle.enable_grad():
            paddle.autograd.backward([ctx.layer(ctx.x)], [dy])
        return ctx.x.grad

class Chain(paddle.nn.LayerList):
    def forward(self, x):
        return Again.apply(Again.apply(self[0](x), self[1]), self[2])

one = paddle.nn.initializer.Constant(1)
model = paddle.DataParallel(Chain(paddle.nn.Linear(1, 1, one, False) for _ in range(3)))
for _ in range(2):
    model(paddle.full([1, 1], rank + 1.0)).backward()
print(json.dumps([p.grad.item() for p in model.parameters()]))
"""
    assert ranks(code) == [[3, 3, 3]] * 2


def test_gradients_and_gathers_reach_only_what_they_do_in_paddle(ranks):
    code = """
class Branches(paddle.nn.LayerList):
    def forward(self, *used):
        return sum(self[i](paddle.ones([1, 1])) for i in used)

def wrapped(**options):
    layers = Branches(paddle.nn.Linear(1, 1, bias_attr=False) for _ in range(3))
    return paddle.DataParallel(layers, **options)

def steps(*uses):
    model, done = wrapped(), 0
    try:
        for used in uses:
            model(*used).backward()
            done += 1
    except RuntimeError as error:
        assert "set find_unused_parameters=True" in str(error)
    return done

model = wrapped(find_unused_parameters=True)
model(rank).backward()
a, b = paddle.zeros([1]), paddle.zeros([1])
dist.all_gather([a, b], paddle.full([1], rank + 1.0))
print(json.dumps({
    "gradients": [p.grad if p.grad is None else p.grad.item() for p in model.parameters()],
    "gathered": [a.item(), b.item()],
    "steps": [steps([0], [0], [0]), steps([0, 1], [0], [0]), steps([0], [0, 1], [0])],
}))
"""
    assert (
        ranks(code) == [{"gradients": [0.5, 0.5, None], "gathered": [1, 2], "steps": [3, 2, 1]}] * 2
    )


@pytest.mark.slow
def test_a_deadlock_ends_the_run_although_another_rank_runs_on(ranks, monkeypatch):
    monkeypatch.setattr("simamp.runner.wires._GRACE_SECONDS", 0)
    code = """
pairs = [dist.new_group([0, 1]) for _ in range(2)]
dist.barrier(pairs[rank]) if rank < 2 else __import__("time").sleep(1000)
"""
    with pytest.raises(simamp.InputError, match=r"deadlock: rank 0 called barrier in group 10"):
        ranks(code, 3)


def test_data_parallel_needs_the_ranks_to_have_joined():
    current_machine().ranks = 2
    with pytest.raises(AssertionError, match="ParallelContext must be initialized"):
        paddle.DataParallel(paddle.nn.Linear(1, 1))


def test_ranks_with_cards_cannot_talk_through_gloo(monkeypatch):
    current_machine().ranks = 2
    monkeypatch.setenv("PADDLE_DISTRI_BACKEND", "gloo")
    with pytest.raises(simamp.UnsupportedError, match="PADDLE_DISTRI_BACKEND=gloo"):
        paddle.distributed.init_parallel_env()


def test_sharding_follows_its_variables(ranks):
    code = """
weights = [paddle.create_parameter([n], "float32") for n in (1, 2)]
owners = []
for sorts in "10":
    os.environ["FLAGS_sharding_sort_parameters"] = sorts
    inner = paddle.optimizer.SGD(parameters=weights)
    sharded = fleet.meta_optimizers.DygraphShardingOptimizer(inner, None)
    owners.append([sharded._param2rank[weight.name] for weight in weights])
weights[0].grad = paddle.full([1], float("inf"))
sharded.reduce_gradients(weights, None)
os.environ["FLAGS_pp_check_naninf"] = "1"
try:
    sharded.reduce_gradients(weights, None)
except ValueError as error:
    print(json.dumps([owners, "contains inf or nan" in str(error)]))
"""
    assert ranks(code) == [[[[1, 0], [0, 1]], True]] * 2


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("raise KeyError('lost')", r"(?s)rank 1 failed.*KeyError: 'lost'"),
        (
            "dist.barrier()",
            r"rank 0 called all_reduce\(sum\) of float32\[1\], but rank 1 called barrier",
        ),
        ("dist.all_reduce(paddle.ones([2]))", r"rank 1 called all_reduce\(sum\) of float32\[2\]"),
        ("pass", "rank 1 ended"),
        ("os.kill(os.getpid(), 9)", "rank 1 failed with exit status 137"),
    ],
)
def test_a_rank_that_goes_astray_ends_the_run(ranks, tmp_path, second, message):
    code = f"""
open({str(tmp_path)!r} + f"/{{os.getpid()}}.pid", "w").close()
dist.barrier()
if rank == 0:
    dist.all_reduce(paddle.ones([1]))
else:
    {second}
"""
    with pytest.raises(simamp.InputError, match=message):
        ranks(code)
    started = list(tmp_path.glob("*.pid"))
    assert len(started) == 2
    for path in started:
        with pytest.raises(ProcessLookupError):
            os.kill(int(path.stem), 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranks": 0}, "ranks must be a whole number from 1 to 64"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"args": "--fast"}, "args must be a list"),
        ({"args": [1]}, "args must be a list"),
        ({}, "no such script"),
    ],
)
def test_bad_arguments_are_refused_before_any_process_starts(tmp_path, options, message):
    with pytest.raises(simamp.InputError, match=message):
        simamp.run_ranks(tmp_path / "absent.py", **options)
