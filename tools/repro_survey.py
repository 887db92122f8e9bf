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

from simamp.errors import UnsupportedError
from simamp.ops import OPS
from tests.compare.repros import assert_close_on, sample_events, save, verdicts
from tests.ops.samples import SAMPLES


def outcome(event, sample, options, folder):
    """A word for how it went, and the details if it went badly."""
    try:
        save(folder, [event], [event])
    except UnsupportedError as error:
        return ("needs ranks", "") if "other ranks" in str(error) else ("no script", str(error))
    try:
        if options.real:
            assert_close_on(importlib.import_module("paddle"), folder)
            return "close", ""
        verdict = verdicts(folder, options.device)[0]
    except Exception as error:
        details = " ".join(str(error).split())[:200] or repr(error)
        if options.real and "kernel" in details and "not registered" in details:
            return "no kernel", ""
        if isinstance(error, AssertionError) and "oracle" in sample.without:
            return "runs, and the sample says why Paddle differs", ""
        return "fails", details
    return ("equal", "") if verdict == "equals A" else ("differs", verdict)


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
                word, details = outcome(event, sample, options, Path(folder))
                counts[word] += 1
                labels.add(event.op.label)
                if details:
                    faulty.add(event.op.label)
                    print(f"{sample.name}: {event.op.label}: {word}: {details}", flush=True)
    print(f"{len(labels)} kinds of op, {len(faulty)} with a fault. Calls: {dict(counts)}")
    if not options.words:
        print("Run by no sample:", *sorted(OPS.keys() - labels))
    return bool(faulty)


if __name__ == "__main__":
    sys.exit(main())
