"""A classifier's logits are NaN on an H100, although each of them is 0.

For this shape cuBLAS cuts the 768 features into six runs, and stores each run's sum in float16.
Padding the 100 classes to a multiple of 8 makes it choose a kernel that stays in float32.
"""

import sys

import paddle

classes = 104 if "--padded" in sys.argv else 100
features = paddle.full([32, 768], 32, "float16")
weight = paddle.concat([paddle.full([384, classes], value, "float16") for value in (32, -32)])
logits = paddle.nn.functional.linear(features, weight, paddle.zeros([classes], "float16"))
print(logits[0, 0].item())
