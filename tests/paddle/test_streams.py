import pytest

import simamp
from simamp import paddle


def test_a_guard_makes_its_stream_current_and_then_puts_the_old_one_back():
    def current():
        return paddle.device.current_stream().stream_base

    default, side = current(), paddle.cuda.Stream()
    with paddle.cuda.stream(side):
        assert current() is side.stream_base is not default
        x = paddle.ones([2]) * 3
    assert current() is default
    assert x.tolist() == [3, 3]
    assert side.device == paddle.CUDAPlace(0)


def test_streams_and_events_are_always_done():
    first, second = paddle.device.Stream("gpu:0"), paddle.device.Stream(priority=1)
    event = first.record_event()
    second.wait_event(event)
    second.wait_stream(first)
    event.synchronize()
    second.synchronize()
    assert event.query()
    assert second.query()
    assert repr(first) != repr(second)


def test_timing_fails_by_name():
    start, end = (paddle.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    end.record()
    with pytest.raises(simamp.UnsupportedError, match="elapsed_time"):
        start.elapsed_time(end)


def test_a_stream_needs_a_card_that_is_there():
    with pytest.raises(ValueError, match="no gpu:1"):
        paddle.device.Stream(1)


@pytest.mark.parametrize("name", ["Stream", "Event", "current_stream"])
def test_an_xpus_streams_fail_by_name(name):
    with simamp.simulate("xpu2"), pytest.raises(simamp.UnsupportedError, match=r"(?i)xpu"):
        getattr(paddle.device, name)()
