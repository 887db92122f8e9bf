"""A matmul's partial sums overflow if they are kept in float16 (PyTorch pull request 67946)."""

import paddle

row = paddle.full([1, 4096], 8, "float16")
column = paddle.concat([paddle.full([2048, 1], value, "float16") for value in (8, -8)])
print(paddle.matmul(row, column).item())
