"""What `check` replays and where `record` writes. Headers decide both, so few scripts run here."""

import os
from pathlib import Path

import pytest

from simamp import InputError
from simamp.cli.selection import selected
from simamp.device import find_device
from simamp.device.overrides import with_overrides
from simamp.golden.format import encode, end_line
from simamp.golden.store import new_header, relative, script_file, script_recordings
from tests.support import write

GOLDEN = Path("golden")
HALF = {"hardware.sums.accumulator": "float16"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.py", "b.py"):
        write(Path(name), "")
    write(Path("mine.toml"), 'name = "mine"\nextends = "a100"\n')
    write(Path("new/mine.toml"), 'name = "mine"\nextends = "xpu2"\n')


def stored(script, device="a100", overrides=None, **settings):
    root, device = Path.cwd(), with_overrides(find_device(device), overrides or {})
    header = new_header(device, root, script=relative(Path(script), root), **{"seed": 0} | settings)
    path = script_file(header, device, GOLDEN / Path(script).stem, root)
    return write(path, (encode(header) + b"\n" + end_line(0)).decode())


def replays(scripts="", devices="", ranks=None, overrides=None):
    return selected(GOLDEN, [*map(Path, scripts.split())], devices.split(), ranks, overrides or {})


def files(*arguments, **keywords):
    return {replay.golden for replay in replays(*arguments, **keywords)}


def test_each_way_of_running_a_script_has_a_file_that_it_finds_again():
    ways = [
        {"args": ("O1",)},
        {"args": ("O2",)},
        {"seed": 1},
        {"ranks": 2},
        {"pins_entropy": True},
        {"switches": {"FLAGS_cublas_allow_tf32": "1"}},
    ]
    paths = [stored("a.py", **way) for way in ways]
    assert (paths[0], len(set(paths))) == (GOLDEN / "a/a100.jsonl", len(ways))
    assert [stored("a.py", **way) for way in ways] == paths
    assert files() == set(script_recordings(Path("a.py"), find_device("a100"), GOLDEN)) == {*paths}
    paths[0].unlink()
    assert stored("a.py", **ways[1]) == paths[1]


def test_every_named_pair_is_checked_or_missed():
    a, b, v100 = stored("a.py"), stored("b.py"), stored("a.py", "v100", ranks=2)
    assert files(devices="a100,v100") == files(devices="all v100") == {a, b, v100}
    assert files("a.py", ranks=2) == {v100}
    for scripts, devices, ranks, missing in [
        ("a.py b.py", "a100,v100", None, "b.py on v100"),
        ("", "all,t4", None, "of t4"),
        ("a.py b.py", "", 2, "b.py with --ranks 2"),
        ("a.py c.py", "", None, "c.py: there is no such script"),
    ]:
        with pytest.raises(InputError, match=missing):
            replays(scripts, devices, ranks)


def test_overrides_select_within_each_named_pair():
    _, b, v100 = stored("a.py"), stored("b.py"), stored("a.py", "v100")
    half = stored("a.py", overrides=HALF)
    assert files(overrides=HALF) == {half}
    assert files("a.py b.py", overrides=HALF) == {half, b}
    assert files("a.py", "a100,v100", overrides=HALF) == {half, v100}


def test_the_descriptor_that_is_named_is_the_one_used():
    first = stored("a.py", "mine.toml")
    (replay,) = replays("a.py", "new/mine.toml")
    assert replay.device(Path.cwd()).paddle.place.type == "xpu"
    second = stored("a.py", "new/mine.toml")
    assert files("a.py", "mine.toml") == {first} != {second} == files("a.py", "new/mine.toml")


def test_links_are_followed_to_where_they_lead_now():
    Path("train.py").symlink_to("a.py")
    Path("card.toml").symlink_to("mine.toml")
    stored("train.py", "card.toml")
    Path("card.toml").unlink()
    Path("card.toml").symlink_to("new/mine.toml")
    (replay,) = replays("train.py")
    assert replay.header.script == "train.py"
    assert replay.device(Path.cwd()).paddle.place.type == "xpu"


@pytest.mark.parametrize("place", ["a100.jsonl", "a/v100.jsonl", "a/old/a100.jsonl"])
def test_a_recording_out_of_place_is_an_error(place):
    write(GOLDEN / "README.md", "Other files do no harm.")
    text = stored("a.py").read_text()
    assert len(files()) == 1
    write(GOLDEN / place, text)
    with pytest.raises(InputError, match=f"{place}: this file is out of place"):
        replays()


def test_a_folder_that_cannot_be_read_is_an_error():
    stored("a.py")
    (GOLDEN / "b").symlink_to("unmounted")
    with pytest.raises(InputError, match="b: cannot read this folder"):
        replays()
    (GOLDEN / "b").unlink()
    (GOLDEN / "b").mkdir(0)
    if not os.access(GOLDEN / "b", os.R_OK):  # Nothing is shut to root.
        with pytest.raises(InputError, match="b: cannot read this folder"):
            replays()
