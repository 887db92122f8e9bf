"""Reports from a kind of card that need a layer borrowed from Paddle's source."""

import pytest

import simamp
from simamp import paddle


def test_an_lstm_has_no_float16_kernel_on_rocm(real):
    """Paddle's issue 73457."""
    with simamp.simulate("mi100"):
        paddle.set_default_dtype("float16")
        lstm = paddle.nn.LSTM(input_size=4, hidden_size=4)
        lstm.eval()
        with pytest.raises(RuntimeError, match="`rnn` is not registered for float16"):
            lstm(paddle.randn([3, 2, 4]))
