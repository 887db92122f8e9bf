"""`simamp calibrate`."""

import re
from argparse import Namespace

from simamp.calibrate.card import calibrate, toml_of
from simamp.calibrate.result import read_result
from simamp.errors import InputError
from simamp.files import keep_apart, replacing


def main(options: Namespace) -> int:
    keep_apart(options.result, options.output)
    result = read_result(options.result)
    if result.place is None:
        raise InputError(
            f"{options.result}: the probe could not tell which device it ran on. "
            "See that `paddle.get_device()` works there, and run it again."
        )
    card = calibrate(result, result.place)
    name = "-".join(re.findall("[a-z0-9]+", options.output.stem.lower()[:64]))
    with replacing(options.output) as file:
        file.write(toml_of(card, "card" if name in ("", "all") else name).encode())
    for part, label in sorted(card.labels.items()):
        print(f"{part:22} {label.evidence:10} {label.source}")
    if card.unexplained:
        print("\nNothing explains:", *card.unexplained, sep="\n  ")
    print(f"\nWrote {options.output}, which extends {card.base.full_name}.")
    return 0
