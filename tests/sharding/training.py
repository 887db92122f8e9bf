"""Run by each rank: trains one small network in several ways, and prints what each gave.

The first argument is a folder for checkpoints. Each other is a way to train, in words such as
`p_g_os,float16,O2,main_grad`. Rank 0 also trains that way on one card, with the whole batch.
"""

import json
import sys

import numpy as np
import paddle
import paddle.distributed as dist
from paddle.distributed import fleet
from paddle.distributed.fleet.utils import mix_precision_utils
from paddle.distributed.sharding import group_sharded_parallel, save_group_sharded_model

STEPS, MICRO_STEPS, OVERFLOW_STEP = 2, 2, 0
BATCHES = np.random.default_rng(0).normal(size=(STEPS, MICRO_STEPS, 8, 12)).astype("float32")
FLEET_OPTIONS = "split_param", "tensor_fusion", "comm_overlap", "release_gradients"


def network(words):
    middle = paddle.nn.Tanh() if "no_norm" in words else paddle.nn.LayerNorm(25)
    layers = paddle.nn.Linear(12, 25), middle, paddle.nn.Linear(25, 12)
    net, values = paddle.nn.Sequential(*layers), np.random.default_rng(1)
    for parameter in net.parameters():
        parameter.set_value(values.normal(0, 0.3, parameter.shape).astype("float32"))
    return net


def start_fleet(words):
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {"sharding_degree": 2, "dp_degree": dist.get_world_size() // 2}
    options = strategy.hybrid_configs["sharding_configs"]
    options.accumulate_steps = MICRO_STEPS
    for option in FLEET_OPTIONS:
        setattr(options, option, option in words)
    fleet.init(is_collective=True, strategy=strategy)


def sharded(words, model, optimizer, scaler):
    if words[0] == "fleet":
        start_fleet(words)
        model, optimizer = fleet.distributed_model(model), fleet.distributed_optimizer(optimizer)
        if "slices_first" in words:
            optimizer._assign_slice_grad()
        return model, optimizer, fleet.distributed_scaler(scaler) if scaler.is_enable() else scaler
    groups = {}
    if dist.get_world_size() == 4:
        rows = [dist.new_group(ranks) for ranks in ([0, 1], [2, 3], [0, 2], [1, 3])]
        groups = {"group": rows[dist.get_rank() // 2], "dp_group": rows[2 + dist.get_rank() % 2]}
    # So small that the matrices are sliced, and have no room in the buffer of gradients.
    sizes = {} if "roomy" in words else {"segment_size": 100, "buffer_max_size": 256}
    return group_sharded_parallel(
        model, optimizer, words[0], scaler, offload="offload" in words, **sizes, **groups
    )


def train(words, is_sharded):
    dtype = next((word for word in words if word.endswith("16")), None)
    level, net = "O2" if "O2" in words else "O1", network(words)
    clip = paddle.nn.ClipGradByGlobalNorm(0.5) if "clip" in words else None
    kind = paddle.optimizer.AdamW if "adamw" in words else paddle.optimizer.SGD
    model, optimizer = net, kind(0.05, parameters=net.parameters(), grad_clip=clip)
    if level == "O2":
        model, optimizer = paddle.amp.decorate(net, optimizer, level, dtype)
    if "main_grad" in words and is_sharded:
        mix_precision_utils.MixPrecisionLayer(net, dtype or "float16")
        optimizer = mix_precision_utils.MixPrecisionOptimizer(optimizer)
    scaler = paddle.amp.GradScaler(dtype == "float16", 1.0 if "unscaled" in words else 64.0)
    rank, ranks = (dist.get_rank(), dist.get_world_size()) if is_sharded else (0, 1)
    if is_sharded:
        model, optimizer, scaler = sharded(words, model, optimizer, scaler)
    losses = []
    for step, batches in enumerate(BATCHES):
        overflows = "overflow" in words and step == OVERFLOW_STEP and rank == ranks - 1
        for batch in batches:
            x = paddle.to_tensor(batch[rank::ranks])
            with paddle.amp.auto_cast(bool(dtype), level=level, dtype=dtype or "float16"):
                loss = (model(x).astype("float32") - x).square().mean()
                scaled = scaler.scale(loss * (1e9 if overflows else 1))
            scaled.backward()
            losses.append(loss.item())
        scaler.step(optimizer)
        scaler.update()
        if "zero_padding" in words and is_sharded:
            for buffer in optimizer._comm_buffer_list:
                buffer.grad_storage.zero_()
        if "release_gradients" in words:
            optimizer.clear_grad(False)
        else:
            optimizer.clear_grad()
    state = net.state_dict()
    if is_sharded and words[0] != "fleet":
        folder = f"{sys.argv[1]}/{'-'.join(words)}-{rank}"
        save_group_sharded_model(model, folder, optimizer)
        state = paddle.load(f"{folder}/model.pdmodel")
    weights = [x.astype("float32").numpy().ravel() for x in state.values()]
    scale = scaler._scale.item() if scaler.is_enable() else None
    return {"losses": losses, "weights": np.concatenate(weights).tolist(), "scale": scale}


def accumulated():
    """The step of a weight whose gradient is 1 and then 2 on every rank, at a rate of 1."""
    net = paddle.nn.Linear(1, 1, paddle.nn.initializer.Constant(0.0))
    optimizer = paddle.optimizer.SGD(1.0, parameters=net.parameters())
    net, optimizer = paddle.amp.decorate(net, optimizer, "O2", "bfloat16")
    mix_precision_utils.MixPrecisionLayer(net, "bfloat16")
    optimizer = mix_precision_utils.MixPrecisionOptimizer(optimizer)
    model, optimizer, _ = group_sharded_parallel(net, optimizer, "os_g")
    for gradient in (1, 2):
        model(paddle.full([1, 1], gradient, "bfloat16")).sum().backward()
    optimizer.step()
    return net.weight.item()


if __name__ == "__main__":
    dist.init_parallel_env()
    ways = {way: way.split(",") for way in sys.argv[2:]}
    alone = {way: train(words, False) for way, words in ways.items() if dist.get_rank() == 0}
    together = {way: train(words, True) for way, words in ways.items()}
    print(json.dumps({"alone": alone, "sharded": together, "accumulated": accumulated()}))
