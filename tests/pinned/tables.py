"""Each table is a module that describes its rows, and a CSV file of their pinned cells.

A module has KEYS and COLUMNS, which make the heading, and `rows()`. That yields a row's key, then a
function and its arguments. The function takes a column first, and gives that column's cell.
"""

import csv
from importlib import import_module
from pathlib import Path

TABLES = [
    "lists", "schedules", "scalers", "optimizers", "roundings", "layers", "casts", "devices",
    "descriptors", "programs", "ops",
]  # fmt: skip


class Table:
    def __init__(self, name):
        self._module = import_module(f"tests.pinned.{name}")
        self.path = Path(__file__).with_name(f"{name}.csv")
        self._rows = {}
        for key, *recipe in self._module.rows():
            assert key not in self._rows, f"two rows are called {key}"
            self._rows[key] = recipe

    def __iter__(self):
        return iter(self._rows)

    def compute(self, key):
        cell, *arguments = self._rows[key]
        return {column: cell(column, *arguments) for column in self._module.COLUMNS}

    def read(self):
        if not self.path.exists():
            return {}
        with self.path.open(encoding="utf-8", newline="") as file:
            return {tuple(map(row.pop, self._module.KEYS)): row for row in csv.DictReader(file)}

    def write(self, rows):
        with self.path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow([*self._module.KEYS, *self._module.COLUMNS])
            writer.writerows([*key, *cells.values()] for key, cells in sorted(rows.items()))
