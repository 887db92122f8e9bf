"""Run by each rank: trains one small network in several ways, and prints what each gave.

An argument is a way to train, such as `p_g_os,float16,O2,main_grad`. Each is followed by the same
training on one card, with the whole batch.
"""

import json
import sys

import numpy as np
import paddle
import paddle.distributed as dist
from paddle.distributed import fleet
from paddle.distributed.fleet.utils import mix_precision_utils
from paddle.distributed.sharding import group_sharded_parallel

STEPS, MICRO_STEPS, OVERFLOW_STEP = 3, 2, 1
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
        if "zero_padding" in words:
            for buffer in optimizer._comm_buffer_list:
                buffer.grad_storage.zero_()
        if "release_gradients" in words:
            optimizer.clear_grad(False)
        else:
            optimizer.clear_grad()
    if is_sharded and words[0] == "p_g_os":
        model.get_all_parameters()
    weights = [p.astype("float32").numpy().ravel() for p in net.parameters()]
    scale = scaler._scale.item() if scaler.is_enable() else None
    return {"losses": losses, "weights": np.concatenate(weights).tolist(), "scale": scale}


if __name__ == "__main__":
    dist.init_parallel_env()
    print(json.dumps({way: train(way.split(","), is_sharded=True) for way in sys.argv[1:]}))
