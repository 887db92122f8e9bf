"""The ways in which `train_llama.py` is run."""

from pathlib import Path

SCRIPT = Path(__file__).with_name("train_llama.py")
OFFLINE = {"HF_HUB_OFFLINE": "1"}
#: The number of ranks, and how the script divides them.
LAYOUTS = {
    "one-card": (1, []),
    "tensor-sharding": (4, ["--tensor", "2", "--sharding", "2"]),
    "pipeline-data": (4, ["--pipeline", "2"]),
}


def arguments(library, layout, devices):
    """For `simamp run` or `simamp record`, beside a copy of the script."""
    ranks, degrees = LAYOUTS[layout]
    machine = ["--device", devices, "--ranks", str(ranks)]
    script = [library, "--device", "{place}", "--output", "out/{device}", *degrees]
    return [SCRIPT.name, *machine, "--", *script]
