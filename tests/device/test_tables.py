"""The latest kernel tables say something of every op, and say how they know."""

import csv
from types import SimpleNamespace

import pytest

from simamp.device import find_device
from simamp.device.kernels import BUILT_IN_FOLDER, known_ops
from simamp.ops import OPS

TABLES = ["gpu@2", "rocm@2"]


def rows_of(table):
    with (BUILT_IN_FOLDER / "kernels" / f"{table}.csv").open() as file:
        return {row["op"]: row for row in csv.DictReader(file)}


def kernel_names():
    """An op's kernel has its name, unless its class says otherwise."""
    return {
        kind.kernel_name.fget(SimpleNamespace(label=name)) for name, (_, kind) in OPS.items()
    } - {None}


@pytest.mark.parametrize("table", TABLES)
def test_every_op_and_gradient_has_a_row_of_its_own(table):
    gradients = {f"{name}_grad" for name in kernel_names()} & known_ops()
    assert (kernel_names() | gradients) - rows_of(table).keys() == set()


def test_every_op_goes_by_a_name_that_the_whole_lists_know():
    """In the CPU's and the XPUs' tables an absent name has no kernel, so none may be misspelt."""
    of_floats = set(filter(find_device("a100").kernel_dtypes, kernel_names()))
    registered = {op for op, row in rows_of("gpu@2").items() if row["source"] == "646f6c6"}
    assert of_floats - known_ops() - registered == set()


@pytest.mark.parametrize("table", TABLES)
def test_each_row_names_its_source(table):
    assert {row["source"] for row in rows_of(table).values()} <= {
        "646f6c6", "later", "2.6.2", "assumed"
    }  # fmt: skip


def test_cudas_source_has_every_kernel_that_its_older_wheel_registered():
    """The wheel's registry was read by running it, so this checks how the source was read."""
    first, second = find_device("a100@1"), find_device("a100@2")
    lost = {op for op in rows_of("gpu@1") if first.kernel_dtypes(op) - second.kernel_dtypes(op)}
    assert lost == {"fused_multi_transformer"}
