import re

import pytest

from simamp import paddle
from simamp.device import find_device
from simamp.device.overrides import facts
from tests.support import ROOT
from tools import api_coverage


def test_the_coverage_page_lists_the_built_in_names():
    page = api_coverage.PAGE.read_text(encoding="utf-8")
    openings = {s: api_coverage.opening(s, names) for s, names in api_coverage.built_in().items()}
    stale = [space for space, opening in openings.items() if opening not in page]
    assert stale == [], "run python -m tools.api_coverage"


def test_the_ops_that_the_coverage_page_calls_lacking_still_are():
    lists = api_coverage.PAGE.read_text(encoding="utf-8").partition("\n## `paddle`")[2]
    ops = set(re.findall(r"\w+", " ".join(re.findall(r"\(([^)]*)\)", lists))))
    assert ops
    assert ops & {*paddle._C_ops.__all__, *paddle._legacy_C_ops.__all__} == set()


def test_every_descriptor_field_is_documented():
    page = (ROOT / "docs/devices.md").read_text(encoding="utf-8")
    assert [key for key in facts(find_device("a100")) if key.rpartition(".")[2] not in page] == []


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "paddle.float16\n"),
        ("docs/command-line.md", "paddle.float16\n"),
        ("docs/static-graphs.md", "step 0: loss 0.0865\nstep 1: loss 0.0776\n"),
    ],
)
def test_the_first_python_example_runs(page, printed, capsys):
    code = re.search(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    exec(code[1].replace("\nimport paddle\n", "\nfrom simamp import paddle\n"), {})
    assert capsys.readouterr().out == printed


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_relative_links_and_anchors_resolve(page):
    links = re.findall(r"\]\(([^\s:)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_worked_examples_are_the_code_of_the_files_that_they_name():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    examples = re.findall(r"`([\w/]+\.py)`(?:(?!\.py`).)*?```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python")
    for path, code in examples:
        assert code in (ROOT / path).read_text(encoding="utf-8"), path
