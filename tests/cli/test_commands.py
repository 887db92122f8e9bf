import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import TRAIN
from tests.support import ROOT, write

GOLDEN = Path("golden/train/a100.jsonl")


def test_record_check_and_diff(simamp):
    assert simamp("record train.py --device GPU,xpu2 --tensors -j2 --seed 5 -- an argument")[0] == 0
    first = {path: path.read_bytes() for path in Path("golden").rglob("*.*")}
    assert sorted(path.name for path in first) == [
        "a100.jsonl",
        "a100.safetensors",
        "xpu2.jsonl",
        "xpu2.safetensors",
    ]
    assert simamp("record train.py --device a100 --tensors --seed 5 -- an argument")[0] == 0
    assert {path: path.read_bytes() for path in first} == first
    assert simamp("check -j2") == (
        0,
        f"ok {GOLDEN}\nok golden/train/xpu2.jsonl\n2 equal, 0 different\n",
    )

    status, report = simamp(f"diff {GOLDEN} golden/train/xpu2.jsonl")
    assert (status, "matmul_v2" in report, "ULPs" in report, "differs: xpu2" in report) == (
        1,
        True,
        True,
        True,
    )
    write(Path("train.py"), TRAIN.replace(".sum()", ".mean()"))
    status, report = simamp("check train.py --device a100")
    assert (status, "the op sequence" in report, "0 equal, 1 different" in report) == (
        1,
        True,
        True,
    )


@pytest.mark.slow
def test_switches_are_replayed_whatever_the_environment(simamp, monkeypatch):
    monkeypatch.setenv("XPU_PADDLE_FC_FLOAT", "1")
    simamp("record train.py --device xpu2")
    monkeypatch.delenv("XPU_PADDLE_FC_FLOAT")
    simamp("record train.py --device a100@1")  # Its products and sums are the XPU's in float32.
    monkeypatch.setenv("FLAGS_cublas_allow_tf32", "1")
    assert simamp("check")[0] == 0
    assert simamp(f"diff {GOLDEN} golden/train/xpu2.jsonl")[0] == 0


@pytest.mark.slow
def test_overrides_and_custom_descriptors_are_replayed(simamp):
    mine = write(Path("mine.toml"), 'name = "mine"\nextends = "a100"\n')
    simamp("record train.py --device mine.toml")
    simamp("record train.py --set paddle.matmul.float32=tf32")
    assert [path.name[:5] for path in sorted(Path("golden/train").iterdir())] == ["a100+", "mine."]
    write(mine, mine.read_text() + "[paddle.conv]\nfloat32 = 'float32'\n")
    assert simamp("check")[0] == 0
    write(mine, mine.read_text() + "[paddle.matmul]\nfloat32 = 'tf32'\n")
    status, report = simamp("check")
    assert (status, "changed since the recording (mine.toml)" in report) == (1, True)


def test_run_exits_as_the_script_does(simamp):
    write(
        Path("quit.py"), "import sys, paddle\nprint(paddle.get_device(), sys.argv[1:])\nsys.exit(7)"
    )
    assert simamp("run quit.py --device xpu3 -- --device x") == (7, "xpu:0 ['--device', 'x']\n")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("import paddle, time\npaddle.ones([1]) * (time.time() % 1)", "two different runs on a100"),
        ("raise KeyError('mine')", "KeyError: 'mine'"),
        ("import paddle\npaddle.jit.to_static(abs, None, 1)", "train.py:2: simamp lacks the"),
        ("import os\nos._exit(0)", "ended before its recording did"),
    ],
)
def test_a_failing_run_leaves_the_old_golden_whole(simamp, script, message):
    write(GOLDEN, "old")
    write(Path("train.py"), script)
    status, output = simamp("record train.py")
    assert (status, message in output, GOLDEN.read_text()) == (2, True, "old"), output
    assert os.listdir(GOLDEN.parent) == [GOLDEN.name]


def test_float64_earns_a_warning(simamp):
    write(Path("train.py"), "import paddle\npaddle.ones([1], 'float64').exp()")
    assert "warning: this recording holds float64" in simamp("record train.py")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run train.py --device a10O", "Did you mean 'a100'?"),
        ("run nothing.py", "nothing.py: there is no such script"),
        (f"run {'x' * 300}.py", "there is no such script"),
        ("record train.py -- caf\udce9", "is not UTF-8"),
        (f"record train.py --golden {'x' * 300}", "File name too long"),
        (f"devices a100 --set hardware.sums.accumulator={'9' * 5000}", "must be one of"),
        ("record", "nothing to record"),
        ("record train.py sub/train.py", "both claim golden/train/a100.jsonl"),
        ("check", "nothing to check"),
        ("diff train.py train.py", "damaged golden file, or none at all"),
        ("compare train.py", "compare needs two sides"),
        ("run train.py --amp-source sub", "there is no __init__.py"),
        ("devices a100 --set paddle.amp.dtype=[]", "Did you mean 'dtypes'?"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_bad_input_gets_one_clear_message(simamp, line, message):
    write(Path("sub/train.py"), "")
    status, output = simamp(line)
    assert (status, message in output, len(output.splitlines())) == (2, True, 1), output


@pytest.mark.parametrize("script", ["../outside.py", "link.py", "{outside}"])
def test_check_runs_no_script_outside_the_project(simamp, tmp_path, script):
    outside = write(tmp_path / "outside.py", "open('ran', 'w')")
    recorded = (ROOT / "golden/mlp_o1_float16/a100.jsonl").read_text()
    write(
        "project" / GOLDEN,
        recorded.replace("examples/mlp_o1_float16.py", script.format(outside=outside)),
    )
    Path("project/link.py").symlink_to(outside)
    status, output = simamp("check --golden project/golden")
    assert (status, "lies outside" in output, list(tmp_path.rglob("ran"))) == (2, True, [])


def test_devices(simamp):
    assert "xpu2 " in simamp("devices")[1]
    assert "[hardware.matrix_unit] measured." in simamp("devices H100")[1]
    described = {device["name"]: device for device in json.loads(simamp("devices --json")[1])}
    assert described["xpu2"]["paddle"]["amp"]["dtypes"] == ["float16"]


def test_progress_shows_on_a_terminal(simamp):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "simamp", "record", "train.py"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        shown = b""
        while b"train.py on a100" not in shown and process.poll() is None:
            shown += os.read(ours, 4096)
    assert b"Recording" in shown


def test_the_committed_recording_of_two_ranks_replays(simamp):
    script = ROOT / "examples/sharded_o2_float16.py"
    assert simamp(f"check {script} --device a100 --golden {ROOT / 'golden'}")[0] == 0


@pytest.mark.parametrize(
    "command", ["compare --device a100,xpu2 --html", "doctor --html", "probe --output"]
)
def test_no_command_writes_over_its_script(simamp, tmp_path, command):
    before = (tmp_path / "train.py").read_text()
    status, output = simamp(f"{command} train.py train.py")
    assert (status, "would replace the input" in output) == (2, True)
    assert (tmp_path / "train.py").read_text() == before


def test_two_runs_without_an_op_do_not_count_as_equal(simamp, tmp_path):
    (tmp_path / "idle.py").write_text("import paddle")
    status, output = simamp("compare idle.py --device a100,xpu2")
    assert (status, "nothing to compare" in output) == (2, True)
