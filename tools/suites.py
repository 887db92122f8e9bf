"""Records and checks the suites' own trainers, in checkouts that you bring.

    python -m tools.suites --clas PaddleClas --seg PaddleSeg --ocr PaddleOCR --det PaddleDetection

`--crnn` takes PaddleOCR too, for its text recognizer.
It writes a tiny data set, configs, outputs and `golden/` into each checkout, and edits no file.

    python -m tools.suites --llama paddlenlp

This does the same for an installed PaddleNLP or PaddleFormers, on one card and on four.

    python -m tools.suites --doctor PaddleOCR

This gives `simamp doctor` the text detector, with one weight scaled until it overflows on a100, and
then as it is on xpu2, which lacks kernels for it. It leaves the page `doctor.html` in the checkout.
"""

import argparse
import json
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


def variables_for(root):
    paths = os.pathsep.join(filter(None, (str(root), os.environ.get("PYTHONPATH"))))
    return {"PYTHONPATH": paths, "NO_ALBUMENTATIONS_UPDATE": "1"}


def trains(root, arguments):
    record = ["tools/train.py", "--device", "a100,xpu2", "--pin-entropy", "--", *arguments]
    return records_and_checks(root, record, **variables_for(root))


def is_diagnosed(root):
    def simamp(*command):
        environment = os.environ | variables_for(root)
        command = [sys.executable, "-m", "simamp", *command]
        result = subprocess.run(command, cwd=root, env=environment, stdout=subprocess.PIPE)
        if result.returncode > 1:
            sys.exit(result.returncode)
        return result.stdout

    def findings(kind, options, *settings):
        report = simamp("doctor", "tools/train.py", "--json", *options, "--", *trainer, *settings)
        print(report.decode().partition(' "devices"')[0])
        return [each for each in json.loads(report)["findings"] if each["kind"] == kind]

    trainer = [
        *projects.text_detection(root),
        "Global.epoch_num=3",
        "Global.eval_batch_step=[0,99]",
    ]
    script = Path(projects.__file__).with_name("scale_weight.py")
    layer = "backbone.stage2.0.expand_conv.conv"
    simamp("run", script, "--", "tiny_gpu.yml", f"{layer}.weight", "5120", "scaled.pdparams")
    overflows = findings(
        "overflow",
        ["--device", "a100", "--steps", "6", "--html", "doctor.html"],
        "Global.pretrained_model=scaled.pdparams",
    )
    kernels = findings(
        "missing-kernel", ["--device", "xpu2", "--steps", "1"], "Global.amp_custom_black_list=[]"
    )
    stopping = {op for each in kernels if each["cause"] == "not-found" for op in each["suspects"]}
    return (
        [each["layer"] for each in overflows] == [f"BaseModel.{layer}"]
        and stopping == set(projects.NO_HALF_GRADIENT_ON_XPU2)
        and all(each["remedies"][0]["verified"] for each in (overflows[0], kernels[0]))
    )


def trains_llama(library, layout, devices):
    print(f"{library}, {layout}:", flush=True)
    with tempfile.TemporaryDirectory() as root:
        shutil.copy(llama.SCRIPT, root)
        return records_and_checks(root, llama.arguments(library, layout, devices), **llama.OFFLINE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in (*SUITES, "doctor"):
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), metavar="DIR")
    parser.add_argument("--llama", choices=["paddlenlp", "paddleformers"])
    parser.add_argument("--layouts", nargs="+", choices=llama.LAYOUTS, default=llama.LAYOUTS)
    parser.add_argument("--devices", default="a100,xpu3", help="for --llama")
    options = parser.parse_args()
    roots = {name: root for name in SUITES if (root := getattr(options, name))}
    outcomes = [trains(root, SUITES[name](root)) for name, root in roots.items()]
    if options.doctor:
        outcomes.append(is_diagnosed(options.doctor))
    if options.llama:
        outcomes += [trains_llama(options.llama, x, options.devices) for x in options.layouts]
    sys.exit(not (outcomes and all(outcomes)))
