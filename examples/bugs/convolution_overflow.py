"""A convolution overflows in float16 but not in bfloat16 (PaddleOCR pull request 10119)."""

import sys

import paddle

convolution = paddle.nn.Conv2D(
    1, 1, 1, weight_attr=paddle.nn.initializer.Constant(300), bias_attr=False
)
with paddle.amp.auto_cast(dtype="bfloat16" if "--bfloat16" in sys.argv else "float16"):
    print(convolution(paddle.full([1, 1, 1, 1], 300.0)).item())
