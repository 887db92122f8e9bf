"""Follows the tutorial and the README as a reader would, and expects the output that they show."""

import re
import shlex
import subprocess
import sys
from doctest import ELLIPSIS, OutputChecker

import pytest

from tests.support import ROOT


def edit(script, diff):
    old, new = (line[1:] for line in diff.splitlines())
    text = script.read_text()
    assert text.count(old) == 1
    script.write_text(text.replace(old, new))


def terminal_output(command, folder):
    return subprocess.run(
        [sys.executable, "-u", "-m", *shlex.split(command)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    ).stdout.replace("\\", "/")


def assert_prints_as_shown(session, folder):
    """Runs each `$` line of a console block. In what it shows, `...` stands for any text."""
    before, *exchanges = re.split(r"^\$ ", session, flags=re.MULTILINE)
    assert not before
    for exchange in exchanges:
        command, _, shown = exchange.partition("\n")
        printed = terminal_output(command, folder)
        assert OutputChecker().check_output(shown, printed, ELLIPSIS), printed


def blocks(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)


@pytest.mark.slow
def test_the_readme_opens_with_real_output():
    language, session = blocks("README.md")[0]
    assert language == "console"
    assert_prints_as_shown(session, ROOT)


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(tmp_path):
    script = tmp_path / "train.py"
    for language, block in blocks("docs/tutorial.md"):
        if language == "python":
            script.write_text(block)
        elif language == "diff":
            edit(script, block)
        elif language == "json":
            assert block in (tmp_path / "golden/train/a100.jsonl").read_text()
        elif language == "console":
            assert_prints_as_shown(block, tmp_path)
    assert "black list" in (tmp_path / "golden/train/a100.jsonl").read_text()
