"""The scripts of `--save-repro` run on real Paddle, and get the stored results but for rounding."""

import pytest

from tests.compare.repros import (
    OPTIMIZERS,
    assert_close_on,
    events_of,
    sample_events,
    save,
    training,
)
from tests.compare.test_repro import CHOSEN


@pytest.mark.parametrize(
    "sample", [x for x in CHOSEN if "oracle" not in x.without], ids=lambda sample: sample.name
)
def test_a_samples_ops_and_gradients(real, sample, tmp_path):
    for event in sample_events(sample, "cpu"):
        save(tmp_path, [event], [event])
        assert_close_on(real, tmp_path)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_an_update_and_the_unscaling_before_it(real, optimizer, tmp_path):
    events = events_of(lambda: training(optimizer), "a100")
    for event in {e.op.label: e for e in events if e.key.phase in ("scaler", "optimizer")}.values():
        save(tmp_path, [event], [event])
        assert_close_on(real, tmp_path)
