"""Recomputing in float32 on a card without bfloat16 gives no warning about bfloat16."""

import warnings

import paddle
from paddle.distributed.fleet.utils import recompute

x = paddle.to_tensor([3.0], stop_gradient=False)
with warnings.catch_warnings(record=True) as heard:
    warnings.simplefilter("always")
    recompute(lambda x: x * x, x, preserve_rng_state=False).backward()
assert x.grad.item() == 6
assert not any("bfloat16" in str(each.message) for each in heard), "warned about bfloat16"
