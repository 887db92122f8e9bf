import csv
import os
import subprocess
import sys

import pytest

import simamp
from simamp import InputError, paddle
from simamp.device import all_devices, find_device, select_devices
from simamp.device.overrides import parse_overrides, with_overrides
from simamp.engine.machine import Machine, running
from tests.support import EXAMPLES, assert_same_bits, op_events, run_simamp, shared_file, write

MINE = 'name = "mine"\nextends = "xpu2"\n'


def changed(device, *assignments):
    return with_overrides(find_device(device), parse_overrides(assignments))


@pytest.mark.oracle
def test_kernel_tables_hold_the_reference_facts():
    devices = {name: find_device(f"{name}@1") for name in ("cpu", "gpu", "xpu1", "xpu2", "xpu3")}
    with shared_file("devices/op-dtypes.csv").open() as file:
        rows = [
            row
            for row in csv.DictReader(file)
            if row["op"] not in ("reshape", "reshape_grad", "reshape2_grad_grad")
        ]
    assert len(rows) > 6000
    for row in rows:
        found = devices[row["backend"]].kernel_dtypes(row["op"].replace("reshape2", "reshape"))
        assert found == {dtype for dtype, mark in row.items() if mark == "1"}, row


@pytest.mark.parametrize(
    ("name", "amp", "reported"),
    [
        ("cpu", "", "b"),
        ("p100", "", "f"),
        ("v100", "f", "f"),
        ("t4", "f", "f"),
        ("gpu", "fb", "fb"),
        ("b200", "fb", "fb"),
        ("mi250", "fb", "fb"),
        ("xpu1", "", ""),
        ("xpu2", "f", "f"),
        ("xpu3", "fb", "fb"),
    ],
)
def test_amp_dtypes(name, amp, reported):
    assert "".join(dtype[0] for dtype in find_device(name).paddle.amp.dtypes) == amp
    with simamp.simulate(name):
        assert (
            "f" * paddle.amp.is_float16_supported() + "b" * paddle.amp.is_bfloat16_supported()
            == reported
        )


def test_every_part_of_every_device_gives_its_source():
    assert all(part.source for device in all_devices() for _, part in device.parts())


def test_selection_ignores_case_and_repeats():
    assert [device.name for device in select_devices(["GPU, xpu2", "A100"])] == ["a100", "xpu2"]


def test_a_descriptor_is_found_by_path_and_by_search_path(tmp_path, monkeypatch):
    path = tmp_path / "any.toml"
    path.write_bytes(
        b"\xef\xbb\xbf"
        + (MINE + '[paddle.matmul]\nfloat32 = "float32"\n').replace("\n", "\r\n").encode()
    )
    monkeypatch.setenv("SIMAMP_DEVICE_PATH", str(tmp_path))
    for device in (find_device(path), find_device("Mine")):
        matmul = device.paddle.matmul
        assert (matmul.float32, matmul.float16, matmul.evidence) == ("float32", "int16", "assumed")


@pytest.mark.slow
def test_a_package_adds_a_device_through_its_entry_point(tmp_path):
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--target",
        tmp_path,
        EXAMPLES / "npu_plugin",
    ]
    subprocess.run(install, check=True, capture_output=True)
    script = write(
        tmp_path / "where.py",
        """
        import paddle
        with paddle.amp.auto_cast(dtype="bfloat16"):
            product = paddle.ones([2, 2]) @ paddle.ones([2, 2])
        print(product.place, product.dtype, paddle.is_compiled_with_custom_device("npu"))
        """,
    )
    result = run_simamp(
        "run", script, "--device", "npu", env=os.environ | {"PYTHONPATH": str(tmp_path)}
    )
    assert result.stdout == "Place(npu:0) paddle.bfloat16 True\n", result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINE + "[paddle.amp]\ndtype = []", r"unknown key paddle.amp.dtype. Did you mean 'dtypes'"),
        (
            MINE + "[hardware.matrix_unit]\nfraction_bits = 'x'",
            "fraction_bits must be an integer from 10 to 30",
        ),
        (MINE + "[paddle.kernels.ops]\nmatmul_v3 = []", "Did you mean 'matmul_v2'"),
        ('name = "mine"\nextends = "bad.toml"', "goes round in a loop"),
        ('name = "mine"\nextends = "xpu4"', "extends: unknown device 'xpu4'"),
        ('extends = "xpu2"', "name is missing"),
        ('name = "../up"\nextends = "xpu2"', "cannot name a device"),
        (MINE + "format = 2", "newer than this simamp"),
        ("name = ", "not valid TOML"),
        pytest.param(MINE + "#" * (1 << 20), "too large", id="huge"),
    ],
)
def test_a_bad_descriptor_names_the_file_and_the_field(tmp_path, text, message):
    with pytest.raises(InputError, match=f"bad.toml.*{message}"):
        find_device(write(tmp_path / "bad.toml", text))


@pytest.mark.parametrize(
    "assignment",
    ["name=x", "hardware.sums", "hardware.sums.accumulator=int8", "paddle.amp.dtypes.x=1"],
)
def test_a_bad_override_is_refused(assignment):
    with pytest.raises(InputError, match="--set"):
        changed("a100", assignment)


def test_an_op_without_a_kernel_falls_back_to_the_cpu():
    with running(Machine(changed("a100", "paddle.kernels.ops.exp=[]"))), op_events() as events:
        assert paddle.exp(paddle.zeros([1], "float16")).place.is_gpu_place()
    assert [event.fell_back for event in events] == [False, True]


def test_xpu_black_list_sends_an_op_to_the_cpu(monkeypatch):
    monkeypatch.setenv("XPU_BLACK_LIST", "matmul")
    with simamp.simulate("xpu2"), op_events() as events:
        x = paddle.to_tensor([[1.0, 1e-6]])
        product = paddle.matmul(x, paddle.to_tensor([[0.0], [1.0]]))
        assert events[-1].fell_back
        assert_same_bits(product.numpy()[0], x.numpy()[0, 1:])
        with pytest.raises(
            RuntimeError,
            match="`matmul_v2` is not registered for float16 on xpu2, and the fallback",
        ):
            paddle.matmul(x.astype("float16"), x.astype("float16"), transpose_y=True)


@pytest.mark.parametrize(
    ("assignment", "compute", "plain", "quirky"),
    [
        (
            "hardware.sums.accumulator=float16",
            lambda: paddle.to_tensor([2048, 1, 1], "float16").sum(),
            2050,
            2048,
        ),
        (
            "hardware.functions.flush_subnormals=true",
            lambda: paddle.to_tensor(2**-14, "float16") * 0.5,
            2**-15,
            0,
        ),
        (
            "hardware.functions.float16_casts=truncate",
            lambda: paddle.to_tensor(70000.0).astype("float16"),
            float("inf"),
            65504,
        ),
        (
            "paddle.kernels.computes_in.scale=float16",
            lambda: paddle.to_tensor(2049.0) * 1,
            2049,
            2048,
        ),
    ],
)
def test_quirks(assignment, compute, plain, quirky):
    assert float(compute()) == plain
    with running(Machine(changed("a100", assignment))):
        assert float(compute()) == quirky


def test_flags_change_the_compute_type():
    # cuDNN takes TF32 only for a convolution of some size.
    x, weight = paddle.full([1, 64, 40, 40], 1 + 2**-12), paddle.eye(64)[:, :, None, None]
    assert paddle.nn.functional.conv2d(x, weight).max().item() == 1
    paddle.set_flags(
        {"FLAGS_cudnn_allow_tf32": False, "FLAGS_gemm_use_half_precision_compute_type": True}
    )
    assert paddle.nn.functional.conv2d(x, weight).max().item() == 1 + 2**-12
    row = paddle.to_tensor([[2048] + [0.125] * 31], "float16")
    assert (row @ paddle.ones_like(row).T).item() == 2052
    assert (row[None] @ paddle.ones_like(row).T[None]).item() == 2048
