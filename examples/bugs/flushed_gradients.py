"""An MI250 reads float16 subnormals as zero in backward matmuls (PyTorch issue 182952)."""

import paddle

inputs, weight = paddle.ones([64, 64], "float16"), paddle.ones([64, 64], "float16")
weight.stop_gradient = False
paddle.matmul(inputs, weight).backward(paddle.full([64, 64], 2**-15, "float16"))
print(float(weight.grad[0, 0]))
