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
    from tools.zoo import suites

    models = dict(getattr(suites, options.suite)(options.root))
    models = {name: ways for name, ways in models.items() if re.search(options.only, name)}
    run = on_paddle if options.on == "paddle" else on_simamp
    for name, result in run(models, options.results / options.suite, options):
        print(name, result, flush=True)


def on_paddle(models, folder, options):
    """Finds each model's first way that steps. A way that fails may spoil its process."""
    from tools.zoo import steps

    gc.freeze()
    for name, ways in models.items():
        result, arrays = folder / f"{name}.paddle.json", folder / f"{name}.npz"
        if result.exists() and not options.only:
            continue
        for outdated in (arrays, folder / f"{name}.simamp.json"):
            outdated.unlink(missing_ok=True)
        for index in range(len(ways)):
            work = partial(steps.on_paddle, ways, index, arrays, options.compare * 1e6)
            found = forked(work, result, options.seconds)
            if "way" in found or found.get("is_slow"):
                break
        yield name, read(result)


def on_simamp(models, folder, options):
    """Runs the ways that stepped on Paddle, cheapest first."""
    from tools.zoo import steps

    theirs = {name: read(folder / f"{name}.paddle.json") or {} for name in models}
    names = [name for name in models if "way" in theirs[name]]
    steps.warm_up()
    gc.freeze()
    for name in sorted(names, key=lambda name: theirs[name]["cost"]):
        result, arrays = folder / f"{name}.simamp.json", folder / f"{name}.npz"
        if options.only or "O2" not in (read(result) or {}):
            work = partial(steps.on_simamp, models[name][theirs[name]["way"]], arrays)
            yield name, forked(work, result, options.seconds)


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
    parser.add_argument("--compare", type=int, default=4, help="up to these million parameters")
    options = parser.parse_args()
    if options.on == "table":
        print(table(options.results))
        sys.exit()
    sys.path.insert(0, str(options.root))
    os.environ |= {"NO_ALBUMENTATIONS_UPDATE": "1", "NVIDIA_TF32_OVERRIDE": "0"}
    os.chdir(options.root)  # Its configs name files from there.
    go_offline()
    with simulating("a100") if options.on == "simamp" else nullcontext():
        survey(options)
