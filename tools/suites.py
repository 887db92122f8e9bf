"""Records and checks the suites' own trainers, in checkouts that you bring.

    python -m tools.suites --clas PaddleClas --seg PaddleSeg --ocr PaddleOCR --det PaddleDetection

`--crnn` takes PaddleOCR too, for its text recognizer.
It writes a tiny data set, configs, outputs and `golden/` into each checkout, and edits no file.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from tests.suites import detection, projects, text_recognition

SUITES = {
    "det": detection.object_detection,
    "clas": projects.classification,
    "seg": projects.segmentation,
    "ocr": projects.text_detection,
    "crnn": text_recognition.text_recognition,
}


def trains(root, arguments):
    paths = os.pathsep.join(filter(None, (str(root), os.environ.get("PYTHONPATH"))))
    environment = os.environ | {"PYTHONPATH": paths, "NO_ALBUMENTATIONS_UPDATE": "1"}
    record = ["record", "tools/train.py", "--device", "a100,xpu2", "--pin-entropy", "--"]
    return not any(
        subprocess.call([sys.executable, "-m", "simamp", *command], cwd=root, env=environment)
        for command in ([*record, *arguments], ["check"])
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in SUITES:
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), metavar="DIR")
    roots = {name: root for name, root in vars(parser.parse_args()).items() if root}
    outcomes = [trains(root, SUITES[name](root)) for name, root in roots.items()]
    sys.exit(not (outcomes and all(outcomes)))
