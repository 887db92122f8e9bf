"""Paddle's own `amp` package on simamp's engine, against ours."""

import ast
import contextlib
import doctest
import importlib
import io
import itertools
import random
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import simamp
from simamp import paddle
from simamp.device import all_devices
from simamp.golden.recorder import Recorder
from simamp.golden.store import new_header
from simamp.loading.alias import paddle_alias
from simamp.loading.source import choose
from tests.support import GOLDEN_EXAMPLES, ROOT, run_simamp


@pytest.fixture
def theirs(wheel, monkeypatch):
    @contextlib.contextmanager
    def loaded():
        with paddle_alias(choose(amp=wheel / "amp")), monkeypatch.context() as patch:
            patch.setitem(globals(), "paddle", importlib.import_module("paddle"))
            assert paddle.amp.__file__.startswith(str(wheel))
            yield

    return loaded


def recording(device, program, *arguments):
    """The golden lines, the warnings, and what was printed."""
    lines, printed = io.BytesIO(), io.StringIO()
    with (
        simamp.simulate(device) as machine,
        warnings.catch_warnings(record=True) as caught,
        contextlib.redirect_stdout(printed),
    ):
        warnings.simplefilter("always")
        with machine.listening(Recorder(lines, new_header(machine.device, Path(), seed=0))):
            try:
                program(*arguments)
            except RuntimeError as error:
                assert "is not registered" in str(error)  # noqa: PT017
                print(error)
    return lines.getvalue().splitlines(), [str(w.message) for w in caught], printed.getvalue()


def train(level, dtype, master_grad):
    nn = paddle.nn
    model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.BatchNorm1D(4), nn.Linear(4, 4))
    optimizer = paddle.optimizer.AdamW(parameters=model.parameters())
    if level in ("O1", "O2"):
        paddle.amp.decorate(model, optimizer, level, dtype, None, "float32", master_grad, model[3])
    scaler, x = (
        paddle.amp.GradScaler(init_loss_scaling=2.0**17, decr_ratio=0.01, incr_every_n_steps=1),
        paddle.randn([3, 4]),
    )
    for _ in range(2):
        with paddle.amp.auto_cast(level=level, dtype=dtype):
            loss = model(x).square().sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()
    print(list(model.state_dict()), scaler.state_dict())


def test_recordings_are_identical_on_every_device_level_and_dtype(theirs):
    cases = list(
        itertools.product(
            [d.name for d in all_devices()],
            ["O0", "OD", "O1", "O2"],
            ["float16", "bfloat16"],
            [True, False],
        )
    )
    ours = [recording(device, train, *rest) for device, *rest in cases]
    with theirs():
        for (device, *rest), expected in zip(cases, ours, strict=True):
            assert recording(device, train, *rest) == expected, (device, rest)


def random_scaler_calls(seed):
    choose = random.Random(seed).choice
    weights = [paddle.create_parameter([2], dtype) for dtype in ("float16", "float32", "bfloat16")]
    optimizers = [
        paddle.optimizer.AdamW(parameters=x, multi_precision=True)
        for x in (weights[:2], [{"params": weights[2:]}])
    ]
    scaler = paddle.amp.GradScaler(
        choose([True] * 5 + [False]),
        8,
        2.0,
        0.5,
        choose([1, 2]),
        choose([1, 2]),
        choose([True, True, False]),
    )
    with paddle.amp.auto_cast(dtype=choose(["float16"] * 7 + ["bfloat16"])):
        loss = paddle.ones([])
    calls = [
        lambda: scaler.scale(
            sum(w.astype("float32").sum() for w in weights) * choose([1, 1, 1e9])
        ).backward(),
        lambda: scaler.unscale_(choose(optimizers)),
        lambda: scaler.step(choose(optimizers)),
        lambda: scaler.minimize(optimizers[0], loss) and None,
        scaler.update,
        lambda: choose(optimizers).clear_grad(),
        lambda: scaler.load_state_dict(scaler.state_dict()),
        lambda: scaler.set_init_loss_scaling(choose([4, 64])),
        lambda: (
            scaler.is_enable(),
            scaler.is_use_dynamic_loss_scaling(),
            scaler.get_init_loss_scaling(),
            scaler.state_dict(),
        ),
    ]
    for _ in range(40):
        try:
            print(choose(calls)())
        except RuntimeError as error:
            print(error)


def test_random_sequences_of_scaler_calls_agree(theirs):
    cases = [
        (device, random_scaler_calls, seed) for seed in range(40) for device in ("a100", "xpu3")
    ]
    ours = [recording(*case) for case in cases]
    with theirs():
        for case, expected in zip(cases, ours, strict=True):
            assert recording(*case) == expected, case


def test_the_sources_globals_do_not_leak_between_machines(theirs):
    with theirs():
        state = importlib.import_module("paddle.amp.auto_cast").amp_global_state
        paddle.amp.decorate(paddle.nn.Linear(1, 1), level="O2", master_grad=True)
        with simamp.simulate():
            assert not state().use_master_grad
        assert state().use_master_grad


def test_the_committed_recordings_replay_on_paddles_source(wheel):
    result = run_simamp(
        "check",
        "--device",
        "xpu2",
        "--amp-source",
        wheel / "amp",
        "-j2",
        *(path for path in GOLDEN_EXAMPLES if path.match("*_o?_float16.py")),
        cwd=ROOT,
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("test", "fixed", "broken"),
    [
        ("unfit_gpu", "(dtype == 'bfloat16' and not _is_gpu_bfloat16_supported())", "False"),
        ("xpu_warning", "{core.XPUVersion(xpu_version)}", "XPU{int(xpu_version)}"),
    ],
)
def test_our_regression_tests_catch_the_old_bugs(wheel, tmp_path, test, fixed, broken):
    def status():
        command = [
            sys.executable,
            "-m",
            "pytest",
            "tests/test_bug_reports.py",
            "-k",
            test,
            f"--simamp-amp-source={tmp_path / 'amp'}",
        ]
        return subprocess.run(command, cwd=ROOT, capture_output=True).returncode

    source = (
        shutil.copytree(
            wheel / "amp", tmp_path / "amp", ignore=shutil.ignore_patterns("__pycache__")
        )
        / "auto_cast.py"
    )
    assert status() == pytest.ExitCode.OK
    text = ast.unparse(ast.parse(source.read_text())).replace(
        "(not _is_gpu_bfloat16_supported())", "not _is_gpu_bfloat16_supported()"
    )
    assert fixed in text
    source.write_text(text.replace(fixed, broken))
    assert status() == pytest.ExitCode.TESTS_FAILED


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("use_source", [False, True])
def test_the_docstring_examples_run(wheel, theirs, use_source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nodes = [
        node
        for path in sorted((wheel / "amp").glob("*.py"))
        for node in ast.walk(ast.parse(path.read_text()))
    ]
    documented = [
        node
        for node in nodes
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name != "compare_accuracy"
    ]
    ran = 0
    with theirs() if use_source else paddle_alias():
        for node in documented:
            text = (ast.get_docstring(node) or "").replace("# doctest:", "#")
            if examples := doctest.DocTestParser().get_examples(text):
                with simamp.simulate("a100"):
                    exec(
                        compile("".join(example.source for example in examples), node.name, "exec"),
                        {},
                    )
                ran += 1
    assert ran == 40
