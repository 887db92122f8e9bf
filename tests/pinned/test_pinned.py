"""Revision 1 gives the bits that it was released with. None of this needs an oracle."""

import pytest

from tests.pinned.tables import TABLES, Table

#: The longest tables are checked in parts, so that several workers can share them.
PARTS = dict.fromkeys(TABLES, 1) | {"ops": 11, "programs": 2}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "part"), [(n, part) for n in TABLES for part in range(PARTS[n])])
def test_results_are_the_pinned_ones(name, part):
    table = Table(name)
    pinned = table.read()
    moved = [
        f"{', '.join(key)} on {column}: {cell} was {pinned[key][column]}"
        for key in list(table)[part :: PARTS[name]]
        if key in pinned
        for column, cell in table.compute(key).items()
        if cell != pinned[key][column]
    ]
    assert not moved, "\n".join([f"{len(moved)} cells of {table.path.name} moved:", *moved[:40]])
    assert not pinned.keys() - set(table), "pinned rows have lost their programs"
    assert not set(table) - pinned.keys(), "pin the new rows with `python -m tests.pinned`"
