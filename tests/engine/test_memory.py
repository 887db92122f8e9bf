import tracemalloc

import numpy as np
import pytest

from simamp import paddle
from simamp.engine.memory import Memory


def test_memory_reads_as_an_array_that_is_written_to_and_changes_none():
    random, expected = np.random.default_rng(0), np.zeros(40)
    memory, handed_out = Memory(expected.copy()), []
    for _ in range(500):
        start, stop = sorted(random.integers(0, 41, 2))
        if random.random() < 0.6:
            expected[start:stop] = values = random.normal(size=stop - start)
            memory.write(start, values)
        else:
            handed_out.append((memory.read(start, stop), expected[start:stop].copy()))
    for array, as_it_was in handed_out:
        np.testing.assert_array_equal(array, as_it_was)


def test_updating_a_slice_does_not_copy_its_buffer():
    buffer = paddle.zeros([1 << 20])
    buffer._slice(0, 1).scale_(1.0)
    tracemalloc.start()
    try:
        for start in range(0, 80, 8):
            buffer._slice(start, start + 8).add_(paddle.ones([8], buffer.dtype))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < buffer.size
    assert buffer.numpy().sum() == 80


def test_a_tensor_cannot_reach_past_the_end_of_its_memory():
    with pytest.raises(ValueError, match="out of the bounds"):
        paddle.zeros([4])._slice(2, 4)._share_buffer_to(paddle.zeros([3]))
