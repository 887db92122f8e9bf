"""A transposed convolution's `output_size` is worked out before autocast has cast its inputs."""

import simamp
from simamp import paddle


def test_output_size_takes_a_half_input_under_autocast():
    with simamp.simulate("a100"):
        layer = paddle.nn.Conv2DTranspose(2, 3, 3, stride=2)
        x = paddle.ones([1, 2, 4, 4], "float16")
        with paddle.amp.auto_cast():
            plain, sized = layer(x), layer(x, output_size=[10, 10])
        assert sized.shape == [1, 3, 10, 10]
        assert sized.dtype == plain.dtype
        assert (sized.numpy()[..., :9, :9] == plain.numpy()).all()
