"""`simamp record --again`."""

from pathlib import Path

import pytest
from msgspec import structs

from simamp.cli.arguments import parse
from simamp.cli.renewal import renewals
from simamp.golden.format import read_header
from tests.support import write


def headers():
    return {path: read_header(path) for path in Path("golden").glob("*/*.jsonl")}


@pytest.mark.slow
def test_each_recording_moves_to_the_latest_revision_and_keeps_its_settings(simamp, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("FLAGS_check_nan_inf", "1")
        simamp("record train.py --device a100@1 --seed 7 --pin-entropy --compact -- x y")
    simamp("record train.py --device a100@1 --ranks 2 --tensors")
    simamp("record train.py --device l40s@1 --set paddle.matmul.float32=tf32 --casts-only")
    old = headers()
    assert len(old) == 3

    assert simamp("record --again")[0] == 0
    new = headers()
    assert new.keys() == old.keys()
    for path, header in new.items():
        assert set(header.revisions.values()) == {2}
        moved = {"revisions": header.revisions, "descriptor_digest": header.descriptor_digest}
        assert header == structs.replace(old[path], **moved)
    assert simamp("check")[0] == 0


@pytest.mark.slow
def test_revisions_that_lie_side_by_side_stay(simamp):
    write(Path("train.py"), "import paddle; paddle.ones([1])")
    simamp("record train.py --device a100@1,a100@2")
    plans = renewals(parse(["record", "--again", "train.py"]))
    assert [job.header.revisions["a100"] for _, job, _ in plans] == [1, 2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "golden holds no recording of a script"),
        ("train.py", "golden holds no recording of train.py"),
        ("--seed 3 --compact", "Leave out --seed, --compact."),
    ],
)
def test_what_cannot_be_renewed_is_refused(simamp, line, message):
    status, output = simamp(f"record --again {line}")
    assert (status, message in output) == (2, True), output
