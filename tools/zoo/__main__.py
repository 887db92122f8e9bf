"""Steps a suite's models on real Paddle or on simamp, or prints the table of what was found.

    python -m tools.zoo paddle clas --root PaddleClas
    python -m tools.zoo simamp clas --root PaddleClas
    python -m tools.zoo table

Results are kept, so a later run does only what is new, and on simamp what failed.
"""

import argparse
import gc
import os
import re
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from tools.isolation import forked, go_offline, read, simulating
from tools.zoo.table import SUITES, table


def survey(options):
    from tools.zoo import steps, suites

    folder = options.results / options.suite
    models = dict(getattr(suites, options.suite)(options.root))
    theirs = {name: read(folder / f"{name}.paddle.json") for name in models}
    if options.on == "paddle":
        names = [name for name in models if options.only or theirs[name] is None]
    else:
        names = [name for name in models if "way" in (theirs[name] or {})]
        names.sort(key=lambda name: theirs[name]["cost"])
        steps.warm_up()
    gc.freeze()
    for name in filter(re.compile(options.only).search, names):
        result, arrays = folder / f"{name}.{options.on}.json", folder / f"{name}.npz"
        if options.on == "paddle":
            work = partial(steps.on_paddle, models[name], arrays)
        elif options.only or "O2" not in (read(result) or {}):
            work = partial(steps.on_simamp, models[name][theirs[name]["way"]], arrays)
        else:
            continue
        print(name, forked(work, result, options.seconds), flush=True)


def resolved(text):
    return Path(text).resolve()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("on", choices=["paddle", "simamp", "table"])
    parser.add_argument("suite", choices=SUITES, nargs="?", default="vision")
    parser.add_argument("--root", type=resolved, default=".", help="the suite's checkout")
    parser.add_argument("--results", type=resolved, default="build/zoo")
    parser.add_argument("--only", default="", help="runs again the names that match this pattern")
    parser.add_argument("--seconds", type=int, default=300, help="of CPU time for each model")
    options = parser.parse_args()
    if options.on == "table":
        print(table(options.results))
        sys.exit()
    sys.path.insert(0, str(options.root))
    os.environ |= {"NO_ALBUMENTATIONS_UPDATE": "1", "NVIDIA_TF32_OVERRIDE": "0"}
    go_offline()
    with simulating("a100") if options.on == "simamp" else nullcontext():
        survey(options)
