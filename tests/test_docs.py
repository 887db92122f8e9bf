import re

import pytest

from simamp import paddle
from simamp.device import find_device
from simamp.device.overrides import facts
from tests.support import ROOT
from tools import api_coverage


def test_the_coverage_table_is_current():
    assert api_coverage.PAGE.read_text(encoding="utf-8") == api_coverage.page()


def test_every_descriptor_field_is_documented():
    page = (ROOT / "docs/devices.md").read_text(encoding="utf-8")
    assert [key for key in facts(find_device("a100")) if key.rpartition(".")[2] not in page] == []


@pytest.mark.parametrize(
    ("page", "printed"), [("README.md", "paddle.float16\n"), ("docs/static-graphs.md", "")]
)
def test_the_python_example_runs(page, printed, capsys):
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL
    )
    exec(code, {"paddle": paddle})
    assert capsys.readouterr().out == printed


def test_the_worked_examples_are_the_code_of_the_files_that_they_name():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    examples = re.findall(r"`([\w/]+\.py)`(?:(?!\.py`).)*?```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python")
    for path, code in examples:
        assert code in (ROOT / path).read_text(encoding="utf-8"), path
