"""What ran in bfloat16 is recomputed in bfloat16, and so does not overflow."""

import paddle
from paddle.incubate.distributed.fleet import recompute_hybrid

x = paddle.to_tensor([[131072.0]], stop_gradient=False)
with paddle.amp.auto_cast(dtype="bfloat16"):
    y = recompute_hybrid({"mp_group": paddle.distributed.new_group([0])}, lambda x: x @ x, x)
y.backward()
assert x.grad.item() == 262144, f"the gradient is {x.grad.item()}"
