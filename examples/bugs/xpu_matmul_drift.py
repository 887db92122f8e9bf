"""An XPU's float32 matmul drifts away from the GPU's (Paddle pull request 78625)."""

import paddle

print(float(paddle.matmul(paddle.full([4096], 1 + 2**-12), paddle.ones([4096]))))
