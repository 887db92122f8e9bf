"""A user's tests, with each kind of golden file. test_released.py runs them."""

from simamp import paddle


def forward():
    with paddle.amp.auto_cast():
        return paddle.nn.Linear(4, 3)(paddle.rand([2, 4])).mean()


def test_everything(simamp_golden):
    forward().backward()


def test_pin(simamp_golden):
    simamp_golden.pin(loss=forward())


def test_dtypes(simamp_golden):
    simamp_golden.dtypes_only()
    forward()


def test_tolerance(simamp_golden):
    simamp_golden.tolerance(ulps=2)
    forward()
