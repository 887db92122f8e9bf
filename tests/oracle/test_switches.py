"""The manual's table has every flag and variable that the wheel's AMP, optimizer and fleet read."""

import ast
import re
from fnmatch import fnmatchcase

from simamp.framework import flags
from simamp.golden.store import is_switch
from tests.support import ROOT

PYTHON = [
    "amp", "static/amp", "optimizer", "nn/clip.py", "distributed/fleet", "distributed/sharding",
    "distributed/communication", "distributed/parallel.py", "distributed/collective.py",
]  # fmt: skip
HEADERS = re.compile(r"amp|adam|lamb|momentum|sgd|nan_inf|numerics|collective|kernels/xpu")
READS = re.compile(r"environ|getenv|get_flags|set_flags|_global_flags|globals\(\)")


def documented():
    """The patterns in each row's first cell, with the treatment in its second."""
    rows = re.findall(r"^\| (`.*?) \| (.*?) \|", (ROOT / "docs/switches.md").read_text(), re.M)
    return {name: treatment for names, treatment in rows for name in re.findall("`(.*?)`", names)}


def treatment_of(name, table):
    return table.get(name) or next((table[p] for p in table if fnmatchcase(name, p)), None)


def read_by_python(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        match node:
            case ast.Constant(value=str(text)) if re.fullmatch(r"FLAGS_\w+", text):
                yield text
            case (
                ast.Call(func=reader, args=[ast.Constant(value=str(text)), *_])
                | ast.Subscript(value=reader, slice=ast.Constant(value=str(text)))
                | ast.Compare(left=ast.Constant(value=str(text)), comparators=[reader])
            ) if READS.search(ast.unparse(reader)) and text.isidentifier():
                yield text


def read_by_header(path):
    text = path.read_text(encoding="utf-8", errors="replace")
    yield from re.findall(r'"(XPU_PADDLE_\w+)"', text)
    yield from re.findall(r'getenv\(\s*"(\w+)"', text)
    yield from re.findall(r"\bFLAGS_\w+", text)


def test_the_table_misses_nothing_that_the_wheel_reads(wheel):
    sources = [p for part in PYTHON for p in [wheel / part, *(wheel / part).rglob("*.py")]]
    names = {name for path in sources if path.is_file() for name in read_by_python(path)}
    for path in (wheel / "include/paddle").rglob("*.h"):
        if HEADERS.search(path.relative_to(wheel).as_posix().replace("sampl", "")):
            names.update(read_by_header(path))
    assert {"xpu_adamw_moment_dtype", "XPU_PADDLE_FC_FLOAT", "PADDLE_TRAINER_ID"} <= names
    table = documented()
    assert sorted(name for name in names if treatment_of(name, table) is None) == []


def test_the_table_says_what_the_code_does():
    table = documented()
    for treatment, names in (("honoured", flags._HONOURED), ("refused", flags._FIXED)):
        assert [name for name in names if treatment_of(name, table) != treatment] == []
    changing = [name for name, treatment in table.items() if treatment in ("honoured", "refused")]
    assert [name for name in changing if not is_switch(name)] == []
