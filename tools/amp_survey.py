"""Runs Paddle's own AMP tests on several devices, and prints the counts and the reasons.

    python tools/amp_survey.py Paddle/test/amp [--device a100,v100,xpu2,xpu3]

The tests write files, so they run in a copy of the folder.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

OUTCOMES = {"failure": "failed", "error": "failed", "skipped": "skipped"}


def run(folder, device):
    """Each test's name, outcome and reason."""
    with tempfile.TemporaryDirectory() as scratch:
        copy, report = Path(scratch, "amp"), Path(scratch, "report.xml")
        shutil.copytree(folder, copy)
        options = ["--simamp-paddle", "--simamp-device", device, f"--junitxml={report}"]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "--continue-on-collection-errors", *options],
            cwd=copy,
            env=os.environ | {"FLAGS_use_legacy_linear": "1"},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode > 1 or not report.exists():
            sys.exit(f"pytest ran no test on {device}:\n{done.stdout}{done.stderr}")
        return [outcome_of(case) for case in ElementTree.parse(report).iter("testcase")]


def outcome_of(case):
    name = f"{case.get('classname')}.{case.get('name')}"
    for child in case:
        if child.tag in OUTCOMES:
            return name, OUTCOMES[child.tag], " ".join(child.get("message", "").split())[:160]
    return name, "passed", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="a100,v100,xpu2,xpu3")
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is no folder")
    results = {device: run(arguments.folder, device) for device in arguments.device.split(",")}
    print("| device | passed | failed | skipped |\n|---|---|---|---|")
    for device, tests in results.items():
        counts = Counter(outcome for _, outcome, _ in tests)
        print(f"| {device} | {counts['passed']} | {counts['failed']} | {counts['skipped']} |")
    for device, tests in results.items():
        causes = defaultdict(list)
        for name, outcome, reason in tests:
            if outcome != "passed":
                causes[outcome, reason].append(name)
        print(f"\n## {device}")
        for (outcome, reason), names in sorted(causes.items()):
            print(f"\n{len(names)} {outcome}: {reason}", *names, sep="\n- ")


if __name__ == "__main__":
    main()
