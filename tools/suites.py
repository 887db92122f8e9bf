"""Records and checks the suites' own trainers, in checkouts that you bring.

    python -m tools.suites --clas PaddleClas --seg PaddleSeg --ocr PaddleOCR --det PaddleDetection

`--crnn` takes PaddleOCR too, for its text recognizer.
It writes a tiny data set, configs, outputs and `golden/` into each checkout, and edits no file.

    python -m tools.suites --llama paddlenlp

This does the same for an installed PaddleNLP or PaddleFormers, on one card and on four.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.suites import detection, llama, projects, text_recognition

SUITES = {
    "det": detection.object_detection,
    "clas": projects.classification,
    "seg": projects.segmentation,
    "ocr": projects.text_detection,
    "crnn": text_recognition.text_recognition,
}


def records_and_checks(root, arguments, **variables):
    environment = os.environ | variables
    return not any(
        subprocess.call([sys.executable, "-m", "simamp", *command], cwd=root, env=environment)
        for command in (["record", *arguments], ["check"])
    )


def trains(root, arguments):
    paths = os.pathsep.join(filter(None, (str(root), os.environ.get("PYTHONPATH"))))
    record = ["tools/train.py", "--device", "a100,xpu2", "--pin-entropy", "--", *arguments]
    return records_and_checks(root, record, PYTHONPATH=paths, NO_ALBUMENTATIONS_UPDATE="1")


def trains_llama(library, layout, devices):
    print(f"{library}, {layout}:", flush=True)
    with tempfile.TemporaryDirectory() as root:
        shutil.copy(llama.SCRIPT, root)
        return records_and_checks(root, llama.arguments(library, layout, devices), **llama.OFFLINE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in SUITES:
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), metavar="DIR")
    parser.add_argument("--llama", choices=["paddlenlp", "paddleformers"])
    parser.add_argument("--layouts", nargs="+", choices=llama.LAYOUTS, default=llama.LAYOUTS)
    parser.add_argument("--devices", default="a100,xpu3", help="for --llama")
    options = parser.parse_args()
    roots = {name: root for name in SUITES if (root := getattr(options, name))}
    outcomes = [trains(root, SUITES[name](root)) for name, root in roots.items()]
    if options.llama:
        outcomes += [trains_llama(options.llama, x, options.devices) for x in options.layouts]
    sys.exit(not (outcomes and all(outcomes)))
