"""Sharding at stage 3 clips `main_grad` by the norm over all ranks, and not by each rank's own."""

import paddle
from paddle.distributed.fleet.utils import mix_precision_utils
from paddle.distributed.sharding import group_sharded_parallel

AMP = {"level": "O2", "dtype": "bfloat16"}

paddle.distributed.init_parallel_env()
zeros = paddle.nn.initializer.Constant(0)
layer = paddle.amp.decorate(paddle.nn.Linear(256, 1, zeros, bias_attr=False), **AMP)
mix_precision_utils.MixPrecisionLayer(layer, "bfloat16")
clip = paddle.nn.ClipGradByGlobalNorm(1.0)
sgd = paddle.optimizer.SGD(1.0, layer.parameters(), grad_clip=clip, multi_precision=True)
optimizer = mix_precision_utils.MixPrecisionOptimizer(sgd)
model, optimizer, _ = group_sharded_parallel(layer, optimizer, "p_g_os", segment_size=0)
with paddle.amp.auto_cast(**AMP):
    y = model(paddle.ones([1, 256]))
y.astype("float32").sum().backward()
optimizer.step()
model.get_all_parameters()
length = layer.weight.astype("float32").norm().item()
assert length == 1, f"the step has the length {length:.1f}"
