"""Revision 1 never changes. `python -m tests.pinned.test_pinned` writes the tables anew."""

import csv
import warnings
from pathlib import Path

import pytest

from tests.pinned import ops

TABLES = {"ops": ops.rows}


def path_of(table):
    return Path(__file__).with_name(f"{table}.csv")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("table", TABLES)
def test_results_are_the_pinned_ones(table):
    with path_of(table).open(encoding="utf-8", newline="") as file:
        pinned = list(csv.reader(file))
    found = list(TABLES[table]())
    assert [row for row in found if row not in pinned] == []
    assert len(found) == len(pinned)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table, rows in TABLES.items():
        with path_of(table).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows())
