"""Trains the tiny model as a pipeline. Its argument is the cases by name, as JSON."""

import hashlib
import json
import sys

import paddle
import tiny_model as tiny
from paddle.distributed import fleet
from paddle.distributed.fleet.meta_parallel import LayerDesc, PipelineLayer, SharedLayerDesc
from paddle.distributed.fleet.utils import mix_precision_utils


def layers(count, tied, groups):
    split = groups.get_model_parallel_rank(), groups.get_model_parallel_world_size()
    blocks = [LayerDesc(tiny.Block, index, *split) for index in range(count)]
    if not tied:
        return [LayerDesc(tiny.Words), *blocks, LayerDesc(tiny.Head)]
    head = SharedLayerDesc("words", tiny.Words, tiny.Words.logits)
    return [SharedLayerDesc("words", tiny.Words), *blocks, head]


def share_of(batch, groups):
    parts, part = groups.get_data_parallel_world_size(), groups.get_data_parallel_rank()
    return [tensor.split(parts)[part] for tensor in batch]


def train(
    stages=2,
    data=1,
    tensor=1,
    micro_batches=2,
    chunks=1,
    seg_method="layer:Block",
    recompute=0,
    tied=False,
    clip=None,
    level=None,
    dtype="float16",
    main_grad=False,
    overflow_on=None,
    **pp_configs,
):
    strategy = fleet.DistributedStrategy()
    degrees = {"pp_degree": stages, "dp_degree": data, "mp_degree": tensor}
    strategy.hybrid_configs = degrees | {"pp_configs": pp_configs}
    size = tiny.BATCH // data // micro_batches
    strategy.pipeline_configs = {"accumulate_steps": micro_batches, "micro_batch_size": size}
    fleet.init(is_collective=True, strategy=strategy, log_level="ERROR")
    fleet.fleet._init_hybrid_parallel_env()  # `init` keeps the groups of the previous case.
    groups = fleet.get_hybrid_communicate_group()

    model = PipelineLayer(
        layers(stages * chunks, tied, groups),
        topology=groups.topology(),
        loss_fn=tiny.loss_of,
        seg_method=seg_method,
        recompute_interval=recompute,
        recompute_ctx={"mp_group": groups.get_model_parallel_group()},
        num_virtual_pipeline_stages=chunks,
    )
    optimizer, scaler = tiny.optimizer_of(model, clip), None
    if level == "O2":
        model, optimizer = paddle.amp.decorate(model, optimizer, level="O2", dtype=dtype)
    if main_grad:
        mix_precision_utils.MixPrecisionLayer(model, dtype)
        optimizer = mix_precision_utils.MixPrecisionOptimizer(optimizer)
    if level:
        scaler = paddle.amp.GradScaler(init_loss_scaling=64, decr_every_n_nan_or_inf=1)
        scaler = fleet.distributed_scaler(scaler)
    model, optimizer = fleet.distributed_model(model), fleet.distributed_optimizer(optimizer)

    losses, weights, scales = [], [], []
    for step in range(tiny.STEPS):
        if step == 1 and paddle.distributed.get_rank() == overflow_on:
            import simamp

            simamp.inject("inf", gradient_of=model.parameters()[-1])
        with paddle.amp.auto_cast(bool(level), level=level or "O1", dtype=dtype):
            loss = model.train_batch(share_of(tiny.batch(step), groups), optimizer, scaler=scaler)
        losses.append(loss.item())
        memory = b"".join(parameter.numpy().tobytes() for parameter in model.parameters())
        weights.append(hashlib.sha256(memory).hexdigest())
        scales.append(scaler and scaler._scale.item())
    with paddle.amp.auto_cast(bool(level), level=level or "O1", dtype=dtype), paddle.no_grad():
        losses.append(model.eval_batch(share_of(tiny.batch(0), groups), compute_loss=True).item())
    return {
        "schedule": type(model).__name__,
        "losses": losses,
        "weights": weights,
        "scales": scales,
    }


print(json.dumps({name: train(**case) for name, case in json.loads(sys.argv[1]).items()}))
