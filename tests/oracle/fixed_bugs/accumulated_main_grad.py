"""Sharding at stage 2 divides each micro-step's `main_grad` by the number of ranks only once."""

import paddle
from paddle.distributed.fleet.utils import mix_precision_utils
from paddle.distributed.sharding import group_sharded_parallel

AMP = {"level": "O2", "dtype": "bfloat16"}

paddle.distributed.init_parallel_env()
zeros = paddle.nn.initializer.Constant(0)
layer = paddle.amp.decorate(paddle.nn.Linear(1, 1, zeros, zeros), **AMP)
mix_precision_utils.MixPrecisionLayer(layer, "bfloat16")
sgd = paddle.optimizer.SGD(1.0, layer.parameters(), multi_precision=True)
optimizer = mix_precision_utils.MixPrecisionOptimizer(sgd)
model, optimizer, _ = group_sharded_parallel(layer, optimizer, "os_g")
for x in (4.0, 1.0):
    with paddle.amp.auto_cast(**AMP):
        y = model(paddle.to_tensor([[x]]))
    y.astype("float32").sum().backward()
optimizer.step()
assert layer.weight.item() == -5, f"the weight is {layer.weight.item()}"
