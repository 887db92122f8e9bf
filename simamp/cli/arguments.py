"""The commands and their options."""

import argparse
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any


def _between(low: int, high: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(
                f"give a whole number from {low} to {high}, not {text!r}"
            )
        return int(text)

    return whole_number


_OPTIONS: dict[str, dict[str, Any]] = {
    "--device": {
        "action": "append",
        "default": [],
        "metavar": "D",
        "help": "a name, a descriptor's path, a comma list or 'all'; may repeat",
    },
    "--set": {
        "action": "append",
        "default": [],
        "metavar": "KEY=VALUE",
        "help": "override a descriptor's field, or one of the script's AMP settings as amp.KEY",
    },
    "--seed": {
        "type": _between(0, 2**32 - 1),
        "default": 0,
        "help": "seeds Paddle, numpy and random (default 0)",
    },
    "--pin-entropy": {
        "action": "store_true",
        "help": "also seed the generators that the script creates without a seed",
    },
    "--ranks": {"type": _between(1, 64), "metavar": "N", "help": "run as N ranks, a process each"},
    "--paddle-source": {
        "type": Path,
        "metavar": "DIR",
        "help": "borrow from this python/paddle folder, not from the installed wheel",
    },
    "--prefer-source": {
        "action": "append",
        "default": [],
        "metavar": "PACKAGE",
        "help": "take paddle.optimizer, say, from Paddle's source in place of simamp's; may repeat",
    },
    "--amp-source": {
        "type": Path,
        "metavar": "DIR",
        "help": "use this copy of Paddle's python/paddle/amp",
    },
    "--strict": {
        "action": "store_true",
        "help": "fail where Paddle would, and do not just warn",
    },
    "--golden": {
        "type": Path,
        "default": Path("golden"),
        "metavar": "DIR",
        "help": "the golden folder (default ./golden)",
    },
    "-j --jobs": {
        "type": _between(1, 1024),
        "default": 1,
        "metavar": "N",
        "help": "run N scripts at a time",
    },
    "--keep-going": {
        "action": "store_true",
        "help": "go on past what simamp lacks, list it all, and exit with 2",
    },
    "--evidence": {
        "action": "store_true",
        "help": "end with the share of ops that are measured, published, guessed or assumed",
    },
    "--again": {
        "action": "store_true",
        "help": "record the existing recordings again, each as it was made, at the latest revision",
    },
    "--tensors": {
        "action": "store_true",
        "help": "also store whole tensors, to measure changes in ULPs",
    },
    "--casts-only": {
        "action": "store_const",
        "dest": "form",
        "const": "casts",
        "default": "full",
        "help": "keep only what AMP decided: no values, order, counts or layer names",
    },
    "--compact": {
        "action": "store_const",
        "dest": "form",
        "const": "compact",
        "default": "full",
        "help": "keep one digest for each layer and step",
    },
    "--steps": {
        "type": _between(1, 10**6),
        "default": 20,
        "metavar": "N",
        "help": "stop after N optimizer steps (default 20)",
    },
    "--json": {"action": "store_true", "help": "print JSON, for tools"},
    "--amp-off": {"action": "store_true", "help": "turn AMP off on the second side"},
    "--no-yardstick": {"action": "store_true", "help": "leave out the third run, in float32"},
    "--html": {"type": Path, "metavar": "FILE", "help": "also write the report as one page"},
    "--save-repro": {
        "type": Path,
        "metavar": "DIR",
        "help": "write the first differing op as a plain Paddle script",
    },
    "name": {"nargs": "?", "help": "show this device, with the evidence for each part"},
    "ops": {
        "nargs": "+",
        "metavar": "OP",
        "help": "an op such as matmul_v2, or an API such as F.relu6 or nn.Conv2D",
    },
    "script": {
        "type": Path,
        "help": "a script that says `import paddle`; its own arguments follow --",
    },
    "scripts": {"type": Path, "nargs": "*", "metavar": "SCRIPT"},
    "SCRIPT": {
        "type": Path,
        "nargs": "?",
        "help": "also probe the products that this script uses; its own arguments follow --",
    },
    "result": {"type": Path, "metavar": "RESULT", "help": "the file that the probe saved"},
    "-o --output": {"type": Path, "required": True, "metavar": "FILE", "help": "the file to write"},
    "expected": {"type": Path},
    "actual": {"type": Path},
}
_SOURCE = ("--paddle-source", "--prefer-source", "--amp-source")
_RUNNING = ("--device", "--set", "--seed", "--pin-entropy", "--ranks", "--strict", *_SOURCE)
_CHECKING = ("--golden", "--json", "-j --jobs")
#: These exclude one another.
_FORMS = ("--tensors", "--casts-only", "--compact")
_COMMANDS = {
    "devices": ("list the devices, or show one", ("name", "--json", "--set")),
    "kernels": (
        "say which dtypes an op and its gradient have on each device",
        ("ops", "--device", "--set", "--json"),
    ),
    "run": (
        "run a script on a simulated device",
        ("script", *_RUNNING, "--keep-going", "--evidence"),
    ),
    "doctor": (
        "say what goes wrong under AMP, and find changes that cure it",
        ("script", *_RUNNING, "--steps", "--json", "--html"),
    ),
    "record": (
        "record scripts into golden files",
        ("scripts", *_RUNNING, "--golden", "--again", *_FORMS, "-j --jobs"),
    ),
    "check": (
        "replay recordings and compare",
        ("scripts", "--device", "--set", "--ranks", "--strict", *_SOURCE, *_CHECKING),
    ),
    "diff": ("compare two recordings", ("expected", "actual", "--json")),
    "compare": (
        "run on two devices, and explain where and why they part",
        ("script", *_RUNNING, "--amp-off", "--no-yardstick", "--json", "--html", "--save-repro"),
    ),
    "probe": (
        "write a Paddle script that finds out how a real card computes",
        ("SCRIPT", "-o --output", *_RUNNING),
    ),
    "calibrate": ("fit a descriptor to what a probe saved", ("result", "-o --output")),
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="simamp", description="Test Paddle's mixed precision on simulated devices."
    )
    parser.add_argument(
        "--version", action="version", version=f"simamp {metadata.version('simamp')}"
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, options) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        forms = command.add_mutually_exclusive_group() if name == "record" else command
        for option in options:
            holder = forms if option in _FORMS else command
            holder.add_argument(*option.split(), **_OPTIONS[option])
    split = argv.index("--") if "--" in argv else len(argv)
    parsed = parser.parse_args(argv[:split])
    parsed.args = tuple(argv[split + 1 :])
    if parsed.args and parsed.command not in ("run", "doctor", "record", "compare", "probe"):
        parser.error(f"{parsed.command} takes no arguments after --")
    return parsed
