"""A revision covers all that decides a golden file, and the next one is only more files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import simamp
from simamp import InputError, paddle
from simamp.device import find_device, select_devices
from simamp.device.kernels import BUILT_IN_FOLDER
from simamp.device.overrides import with_overrides
from simamp.golden.format import read_header
from simamp.golden.store import new_header, recorded_device
from tests.support import run_simamp, write

pytestmark = pytest.mark.slow

# The digests that released golden files hold. They cover the facts, the tables and the host.
RELEASED = {
    "cpu": "22b69145fae71567", "p100": "d1daeb69ee7876f1", "v100": "b81a5537b8903c99",
    "t4": "cf94ad75ea63c759", "a100": "3cbd3ac3eca8aeb6", "l40s": "1c954aeaf35a147a",
    "h100": "9257419f9f3089cb", "b200": "4b162bb74ba12c46", "mi100": "c5346431407e0f0f",
    "mi250": "7559767caf91875b", "mi300x": "b650c16717bb6fc3", "xpu1": "e950ea1fa917c5bf",
    "xpu2": "1baa41754c1787af", "xpu3": "a79d1ad4f5fc3524",
}  # fmt: skip

# A sum of 2050 in revision 1 is 2048 in revision 2, and exp has lost its float16 kernel.
SECOND = """
    name = "{name}"
    revision = 2
    extends = "{name}@1"
    hardware.sums.accumulator = "float16"
"""
SCRIPT = """
    import paddle
    total = paddle.to_tensor([2048.0, 1, 1]).sum()
    print(int(total))
    with paddle.amp.auto_cast(custom_white_list=["exp"]):
        paddle.exp(total)
"""


@pytest.mark.parametrize("name", RELEASED)
def test_released_revisions_never_change(name):
    device = find_device(f"{name}@1")
    assert (device.digest, device.revisions) == (RELEASED[name], {name: 1, "cpu": 1})


@pytest.mark.parametrize("name", RELEASED)
def test_a_bare_name_is_the_second_revision(name):
    device = find_device(name)
    assert (device.revisions, device.paddle.composition.version) == ({name: 2, "cpu": 2}, 2)


class Checkout:
    """A copy of simamp at revision 1, whose files a test may change, and a project that uses it."""

    def __init__(self, folder):
        ignored = shutil.ignore_patterns("devices")
        shutil.copytree(Path(simamp.__file__).parent, folder / "copy/simamp", ignore=ignored)
        self.devices = shutil.copytree(BUILT_IN_FOLDER, folder / "copy/devices")
        for later in self.devices.rglob("*@2.*"):
            later.unlink()
        self.project = write(folder / "project/sums.py", SCRIPT).parent
        self.environment = os.environ | {"PYTHONPATH": str(folder / "copy")}

    def add_revision_2(self):
        write(self.devices / "cpu@2.toml", SECOND.format(name="cpu"))
        table = '    paddle.kernels.table = "gpu@2"\n'
        write(self.devices / "a100@2.toml", SECOND.format(name="a100") + table)
        self.without_float16_exp("gpu@2.csv", more="brand_new,1,0,0,1\n")

    def without_float16_exp(self, name, more=""):
        rows = (self.devices / "kernels/gpu@1.csv").read_text()
        write(self.devices / "kernels" / name, rows.replace("\nexp,1,1", "\nexp,1,0") + more)

    def simamp(self, line, status=0, **variables):
        result = run_simamp(*line.split(), cwd=self.project, env=self.environment | variables)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    def python(self, *arguments, status=0):
        result = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.project, env=self.environment, capture_output=True, text=True,
        )  # fmt: skip
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    def pytest(self, line, status=0):
        return self.python("-m", "pytest", "-v", *line.split(), status=status)

    def revisions(self, folder):
        files = (self.project / "golden" / folder).glob("*.jsonl")
        return {path.stem: read_header(path).revisions["a100"] for path in files}


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_an_edited_table_is_reported_as_a_changed_descriptor(checkout):
    checkout.simamp("record sums.py --device a100")
    checkout.without_float16_exp("gpu@1.csv")
    assert "descriptor: changed since the recording" in checkout.simamp("check", status=1)


def test_the_hosts_table_is_part_of_a_cards_digest(checkout):
    with (checkout.devices / "kernels/cpu@1.csv").open("a") as table:
        table.write("exp,1,0,0,0\n")
    code = "from simamp.device import find_device; print(find_device('xpu2').digest)"
    assert checkout.python("-c", code).strip() != RELEASED["xpu2"]


def test_a_later_revision_leaves_the_first_as_it_was(checkout):
    checkout.simamp("record sums.py --device a100")
    golden = checkout.project / "golden/sums/a100.jsonl"
    released = golden.read_bytes()
    checkout.add_revision_2()
    assert "1 equal" in checkout.simamp("check")
    assert "no matching recording of a100@2" in checkout.simamp("check --device a100@2", status=2)
    checkout.simamp("record sums.py --device gpu@1")
    assert golden.read_bytes() == released
    code = """
from simamp.device import find_device
for device in map(find_device, ["a100@1", "gpu"]):
    print(device.revision, device.host.revision, "brand_new" in device.known_ops)
"""
    assert checkout.python("-c", code) == "1 1 False\n2 2 True\n"


def test_commands_take_two_revisions_of_one_device(checkout):
    checkout.simamp("record sums.py --device a100")
    checkout.add_revision_2()
    both = "sums.py --device a100@1,a100"
    assert checkout.simamp(f"run {both}") == "== a100@1 ==\n2050\n== a100@2 ==\n2048\n"
    assert checkout.simamp("run sums.py", SIMAMP_DEVICE="gpu@1") == "2050\n"
    checkout.simamp(f"record {both}")
    assert checkout.revisions("sums") == {"a100": 1, "a100@2": 2}
    assert "2 equal" in checkout.simamp("check --device a100")
    assert checkout.simamp("check --device a100@1").startswith("ok golden/sums/a100.jsonl\n1 equal")
    assert "a100@2 accumulates sums in float16" in checkout.simamp(f"compare {both}", status=1)
    assert json.loads(checkout.simamp("devices a100@1 --json"))["revision"] == 1


@pytest.mark.parametrize("mode", ["", "--simamp-paddle"])
def test_a_tests_golden_file_replays_at_its_own_revision(checkout, mode):
    source = f"""
        import pytest
        {"import paddle" if mode else "from simamp import paddle"}

        def total():
            return paddle.to_tensor([2048.0, 1, 1]).sum()

        on_import = {"total()" if mode else 0}

        @pytest.fixture(scope="module")
        def shared():
            return total()

        @pytest.mark.parametrize("case", ["kept", "moved"])
        def test_sum(simamp_golden, shared, case):
            simamp_golden.pin(total=total() + shared + on_import)

        def test_script(simamp_golden):
            simamp_golden.run_script("sums.py")
        """
    write(checkout.project / "test_it.py", source)
    checkout.simamp("record sums.py --device a100")
    checkout.pytest(f"{mode} --simamp-update")
    checkout.add_revision_2()
    checkout.pytest(f"{mode} --simamp-update -k moved")
    assert " 3 passed" in checkout.pytest(mode)
    pinned = checkout.pytest(f"{mode} --simamp-device a100@2", status=1)
    assert "2 failed, 1 passed" in pinned
    assert "descriptor: another revision: a100@2, not a100@1" in pinned


def test_the_marker_and_the_ini_file_take_revisions(checkout):
    checkout.add_revision_2()
    source = """
        import pytest
        from simamp import paddle

        @pytest.mark.simamp_devices("gpu@1")
        def test_first():
            assert paddle.to_tensor([2048.0, 1, 1]).sum() == 2050

        def test_any(simamp_golden):
            paddle.to_tensor([2048.0, 1, 1]).sum()
        """
    write(checkout.project / "test_it.py", source)
    assert "1 passed" in checkout.pytest("-k first")
    write(checkout.project / "pytest.ini", "[pytest]\nsimamp_device = a100@1,a100@2\n")
    assert "3 passed" in checkout.pytest("--simamp-update")
    assert checkout.revisions("test_it/test_any") == {"a100@1": 1, "a100@2": 2}


@pytest.fixture
def own_devices(tmp_path, monkeypatch):
    write(tmp_path / "devices/mine.toml", 'name = "mine"\nextends = "xpu2@1"\naliases = ["m"]')
    monkeypatch.setenv("SIMAMP_DEVICE_PATH", str(tmp_path / "devices"))
    return tmp_path / "devices"


def test_a_users_device_has_revisions_of_its_own(own_devices):
    write(own_devices / "mine@2.toml", SECOND.format(name="mine"))
    devices = select_devices(["m@1,mine"])
    assert [device.label for device in devices] == ["mine@1", "mine@2"]
    headers = [new_header(device, Path(), seed=0) for device in devices]
    write(own_devices / "mine@3.toml", 'name = "mine"\nrevision = 3\nextends = "mine@1"')
    assert [recorded_device(header, Path()).revision for header in headers] == [1, 2]
    with simamp.simulate("mine@2"):
        assert paddle.to_tensor([2048.0, 1, 1]).sum() == 2048


def test_a_revision_reaches_a_built_in_whose_name_a_user_took(own_devices, tmp_path):
    write(own_devices / "a100.toml", 'name = "a100"\nextends = "xpu2"')
    script = write(tmp_path / "where.py", "import paddle\nprint(paddle.get_device())")
    assert simamp.run_ranks(script, 1, device="a100@1") == ["gpu:0\n"]
    assert simamp.run_ranks(script, 1, device="a100") == ["xpu:0\n"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a100@99", "no revision 99 of 'a100', only 1, 2.*upgrade"),
        ("mine@0", "no revision 0 of 'mine', only 1"),
        ("a100@", "unknown device 'a100@'"),
        ("a101@1", "unknown device 'a101@1'. Did you mean"),
    ],
)
def test_an_unknown_revision_is_refused(own_devices, name, message):
    one = np.ones((1, 1), np.float16)
    with pytest.raises(InputError, match=message):
        simamp.mma(one, one, device=name)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("paddle.composition.version", 99, "newer than this simamp"),
        ("paddle.kernels.table", "gpu@99", "table must be one of 'cpu', .*not 'gpu@99'"),
        ("paddle.backend.fused_linear", "yes", "must be true or false"),
    ],
)
def test_what_this_simamp_does_not_know_is_refused(key, value, message):
    with pytest.raises(InputError, match=message):
        with_overrides(find_device("a100"), {key: value})


def test_spelling_out_a_default_leaves_the_digest():
    spelled = {"paddle.kernels.table": "gpu@1", "paddle.backend.fused_linear": True}
    assert with_overrides(find_device("a100@1"), spelled).digest == RELEASED["a100"]
    changed = {"paddle.backend.fused_linear": False}
    assert with_overrides(find_device("a100@1"), changed).digest != RELEASED["a100"]
