"""Loss scaling should turn off under bfloat16 (Paddle pull request 53289).

It goes by the last `auto_cast` that was entered, so a nested one that is disabled keeps it on.
"""

import sys

import paddle

scaler = paddle.amp.GradScaler()
with paddle.amp.auto_cast(dtype="bfloat16"):
    loss = paddle.ones([1])
    if "--nested" in sys.argv:
        with paddle.amp.auto_cast(False):
            loss = loss.sum()
print(scaler.scale(loss).item(), scaler.is_enable())
