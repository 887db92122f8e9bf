"""A float32 matmul loses 13 bits when cuBLAS may use TF32 (Paddle issue 54208)."""

import paddle

product = paddle.matmul(paddle.to_tensor([1.0]), paddle.to_tensor([-44.54772186]))
print(f"{product.item():.8f}")
