"""`python -m tests.pinned` pins the rows that are new. It never changes one that is pinned."""

import warnings

from tests.pinned.tables import TABLES, Table

warnings.simplefilter("ignore")
for name in TABLES:
    table = Table(name)
    pinned = table.read()
    if new := {key: table.compute(key) for key in table if key not in pinned}:
        table.write(pinned | new)
        print(f"{table.path.name}: {len(new)} new rows")
