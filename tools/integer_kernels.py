"""Write devices/kernels/integers.csv: `python tools/integer_kernels.py PADDLE_CHECKOUT`.

The CPU's column is the installed wheel's registry. The cards' adds what the checkout's C++
registers for any card, since a card falls back to the CPU.
"""

import csv
import re
import sys
from collections import defaultdict
from pathlib import Path

import paddle
from paddle.base import core

TABLE = Path(__file__).parent.parent / "devices" / "kernels" / "integers.csv"
DTYPES = {
    "bool": "bool", "uint8_t": "uint8", "int8_t": "int8", "int16_t": "int16", "int": "int32",
    "int32_t": "int32", "int64_t": "int64",
}  # fmt: skip
ALL = list(dict.fromkeys(DTYPES.values()))
REGISTRATION = re.compile(
    r"PD_REGISTER_KERNEL(_FOR_ALL\w+)?\(\s*(\w+),\s*(?:GPU|GPUDNN|KPS|XPU),([^)]*)\)"
)


def named_in(text: str) -> set[str]:
    return {DTYPES[word] for word in re.findall(r"\w+", text) if word in DTYPES}


def on_cards(checkout: Path) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for path in (checkout / "paddle/phi/kernels").rglob("*.c[cu]"):
        for for_all, name, arguments in REGISTRATION.findall(path.read_text(errors="replace")):
            found[name] |= set(ALL) if for_all else named_in(arguments)
    return found


def cast_to_float() -> set[str]:
    """The ops whose integer inputs become float32 before a kernel is chosen."""
    header = Path(paddle.__file__).parent / "include/paddle/phi/common/type_promotion.h"
    listed = header.read_text().partition("support_autocast_ops = {")[2].partition("}")[0]
    return set(re.findall(r"\w+", listed))


def main(checkout: Path) -> None:
    cards, cast = on_cards(checkout), cast_to_float()
    with TABLE.open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["kernel", "cpu", "cards"])
        for name, keys in sorted(core._get_registered_phi_kernels("function").items()):
            plain = " ".join(key for key in map(str, keys) if "ONEDNN" not in key)
            cpu = set(ALL) & set(re.findall(r"\w+", plain))
            cpu |= set(ALL) - {"bool"} if name in cast else set()
            if len(cpu) < len(ALL) and "_grad" not in name:
                rows = (cpu, cpu | cards[name])
                table.writerow([name, *(" ".join(d for d in ALL if d in row) for row in rows)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
