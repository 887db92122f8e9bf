"""Save the `--save-repro` script of every op that the samples run, and run each.

python -m tools.repro_survey [--real] [--device D] [--dtype T] [WORD...]

On simamp a script must give the stored values. With --real it runs on the installed Paddle, where
it must come within rounding of them. Words choose the samples by name.
"""

import argparse
import importlib
import sys
import tempfile
from collections import Counter
from pathlib import Path

import simamp
from simamp import paddle
from simamp.errors import UnsupportedError
from tests.compare.repros import sample_events, save, verdicts
from tests.ops.samples import SAMPLES

_ROUNDING = 2e-5


def outcome(event, options, folder):
    """A word for how it went, and the details if it went badly."""
    try:
        save(folder, [event], [event])
    except UnsupportedError as error:
        return ("needs ranks", "") if "other ranks" in str(error) else ("no script", str(error))
    try:
        if options.real:
            verdict = verdicts(folder, importlib.import_module("paddle"))[0]
        else:
            with simamp.simulate(options.device):
                verdict = verdicts(folder, paddle)[0]
    except Exception as error:
        if options.real and "kernel" in str(error) and "not registered" in str(error):
            return "no kernel", ""
        return "fails", " ".join(str(error).split())[:200]
    if verdict == "equals A":
        return "equal", ""
    if options.real and getattr(getattr(event.op, "of", event.op), "stream", None):
        return "random", ""
    if options.real and verdict.startswith("is ") and float(verdict.split()[1]) < _ROUNDING:
        return "close", ""
    return "differs", verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", action="store_true")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()
    counts, labels, faulty = Counter(), set(), set()
    with tempfile.TemporaryDirectory() as folder:
        for sample in SAMPLES:
            if options.words and not any(word in sample.name for word in options.words):
                continue
            try:
                events = sample_events(sample, options.device, options.dtype)
            except (RuntimeError, ValueError, TypeError, UnsupportedError):
                counts["samples that this device or dtype cannot run"] += 1
                continue
            for event in events:
                word, details = outcome(event, options, Path(folder))
                counts[word] += 1
                labels.add(event.op.label)
                if details:
                    faulty.add(event.op.label)
                    print(f"{sample.name}: {event.op.label}: {word}: {details}", flush=True)
    print(f"{len(labels)} kinds of op, {len(faulty)} with a fault. Calls: {dict(counts)}")
    return bool(faulty)


if __name__ == "__main__":
    sys.exit(main())
