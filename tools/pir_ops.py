"""Writes simamp/framework/graph/pir_ops.toml from the op definitions in a checkout of Paddle.

python tools/pir_ops.py Paddle
"""

import re
import sys
import textwrap
from pathlib import Path

import yaml

TABLE = Path(__file__).parents[1] / "simamp/framework/graph/pir_ops.toml"
HEAD = "# Facts about PIR's ops, from Paddle's op definitions. Written by tools/pir_ops.py.\n"
SCALARS = {"int": "int32", "int64_t": "int64", "double": "float64"}


def definitions(folder, *files):
    entries = (entry for file in files for entry in yaml.safe_load((folder / file).read_text()))
    return {(entry.get("op") or entry["backward_op"]).split()[0]: entry for entry in entries}


def operands(op, compat):
    """The dtype of each attribute that is passed as an operand, or `ints` for a list."""
    scalars, lists = (
        {name: x for name, x in (compat.get(key) or {}).items() if x.get("support_tensor", True)}
        for key in ("scalar", "int_array")
    )
    return [
        "ints" if name in lists else SCALARS.get(scalars[name].get("data_type"), "float32")
        for name in re.findall(r"(\w+)\s*(?:=[^,]*)?[,)]", op["args"])
        if name in scalars or name in lists
    ]


def old_names(compat, name):
    renamed = compat.get(name, {}).get("attrs") or {}
    return " ".join(f"{new}:{old}" for new, old in renamed.items() if new != old)


def listed(key, names):
    return f'{key} = """\n{textwrap.fill(" ".join(sorted(names)), 100)}\n"""\n'


def main(checkout):
    folder = Path(checkout) / "paddle/phi/ops/yaml"
    ops = definitions(folder, "ops.yaml", "inconsistent/static_ops.yaml")
    compat = definitions(folder, "op_compat.yaml")
    in_place = [name for name, op in ops.items() if "inplace" in op and not name.endswith("_")]
    passed = {name: operands(op, compat.get(name, {})) for name, op in sorted(ops.items())}
    passed["mean"] = ["ints"]  # So it is in 3.3.1, though no definition says so.
    parts = [
        HEAD,
        listed("in_place", set(in_place) - {"transpose"}),  # Only eager mode transposes in place.
        "[attribute_operands]",
        *(f'{name} = "{" ".join(kinds)}"' for name, kinds in passed.items() if kinds),
        "\n[old_attribute_names]",
        *(f'{name} = "{renamed}"' for name in sorted(ops) if (renamed := old_names(compat, name))),
    ]
    TABLE.write_text("\n".join(parts) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
