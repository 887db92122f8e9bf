"""Revision 1 gives the bits that it was released with. None of this needs an oracle."""

import pytest

from tests.pinned.tables import TABLES, Table


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TABLES)
def test_results_are_the_pinned_ones(name):
    table = Table(name)
    pinned = table.read()
    moved = [
        f"{', '.join(key)} on {column}: {cell} was {pinned[key][column]}"
        for key in table
        if key in pinned
        for column, cell in table.compute(key).items()
        if cell != pinned[key][column]
    ]
    assert not moved, "\n".join([f"{len(moved)} cells of {table.path.name} moved:", *moved[:40]])
    assert not pinned.keys() - set(table), "pinned rows have lost their programs"
    assert not set(table) - pinned.keys(), "pin the new rows with `python -m tests.pinned`"
