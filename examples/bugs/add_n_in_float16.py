"""add_n kept its running total in float16 (Paddle pull request 50129)."""

import paddle

print(paddle.add_n([paddle.full([1], value, "float16") for value in (2048, 1, 1)]).item())
