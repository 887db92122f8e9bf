"""Builds devices/plans/h100.npz from the recording of an H100.

python tools/plan_table.py ../shared/h100/product-plans.csv.gz
"""

import csv
import gzip
import sys
from pathlib import Path

from simamp.arithmetic.plan import Plan
from simamp.device.plan_table import Entry, write_table

TABLE = Path(__file__).parents[1] / "devices/plans/h100.npz"


def entry(row: dict[str, str]) -> Entry:
    batch, m, k, n = (int(row[name]) for name in ("batch", "m", "k", "n"))
    plan = Plan()
    if row["step"]:
        chunk = int(row["chunk"]) * (int(row["chunk"]) < k)
        text = f"step={row['step']} chunk={chunk} tile={row['tile']} partials={row['partials']}"
        plan = Plan.parse(f"{text} bias={row['bias'] or 'last'}")
    same = row["same_on_h200"] == "1"
    return Entry(row["dtype"], row["mode"], batch, m, k, n, plan, bool(row["step"]), same)


if __name__ == "__main__":
    with gzip.open(sys.argv[1], "rt") as file:
        write_table(TABLE, map(entry, csv.DictReader(file)))
