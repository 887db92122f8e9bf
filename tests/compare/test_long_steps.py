"""A step without backward is compared in pieces."""

import json
from pathlib import Path

import pytest

from simamp.cli import main
from simamp.compare import sides
from simamp.compare.tally import Tally
from tests.support import write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]

EVALUATION = """
import paddle
import paddle.distributed as dist
model = paddle.nn.Sequential(paddle.nn.Linear(8, 8), paddle.nn.ReLU(), paddle.nn.Linear(8, 4))
with paddle.no_grad():
    for batch in range(10):
        with paddle.amp.auto_cast():
            y = model(paddle.rand([2, 8])).astype("float32").exp()
        if dist.get_world_size() > 1 and batch % 5 == 4:
            dist.init_parallel_env()
            dist.all_reduce(y)
model(paddle.rand([2, 8])).sum().backward()
"""


@pytest.mark.parametrize("options", ["--amp-off", "--device xpu2 --ranks 2"])
def test_pieces_give_the_whole_steps_report_and_hold_little(tmp_path, monkeypatch, capfd, options):
    monkeypatch.chdir(tmp_path)
    write(Path("eval.py"), EVALUATION)
    held, take = [], Tally.take_next

    def watched(tally, *arguments):
        exists = take(tally, *arguments)
        held.append(sum(map(len, tally.calls.values())))
        return exists

    def compared(most_events):
        held.clear()
        monkeypatch.setattr(sides, "_MOST_EVENTS", most_events)
        main(f"compare eval.py --json --device a100 {options}".split())
        report = json.loads(capfd.readouterr().out)
        report["rows"].sort(key=lambda row: row["spot"]["rank"])
        for row in (*report["rows"], *report["largest_added"]):
            del row["index"]  # The ranks take turns by the piece.
        return report, max(held)

    monkeypatch.setattr(Tally, "take_next", watched)
    (whole, most), (pieced, few) = compared(10**6), compared(16)
    assert whole["compared_ops"] > 50
    assert pieced == whole
    assert few < most / 2
