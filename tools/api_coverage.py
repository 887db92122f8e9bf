"""Sorts Paddle's names into built in, borrowed and lacking, and rewrites docs/api-coverage.md.

Run it as `python -m tools.api_coverage`. It needs the `paddle` extra, and takes a few minutes.
"""

import inspect
import textwrap
from functools import reduce
from pathlib import Path

from simamp import paddle
from tools.api_trials import verdicts

PAGE = Path(__file__).parent.parent / "docs" / "api-coverage.md"
NAMESPACES = [
    "", "Tensor", "amp", "amp.debugging", "amp.GradScaler", "autograd", "cuda", "device",
    "device.cuda", "distributed", "distributed.fleet", "incubate", "incubate.nn.functional", "io",
    "jit", "nn", "nn.Layer", "nn.functional", "nn.initializer", "optimizer", "optimizer.Optimizer",
    "optimizer.lr", "pir_utils", "regularizer", "static", "static.amp", "static.nn",
    "vision.models", "vision.ops",
]  # fmt: skip
#: simamp has no module for these.
ONLY_BORROWED = [
    "distribution", "fft", "geometric", "linalg", "metric", "nn.utils", "signal", "sparse",
    "vision.transforms",
]  # fmt: skip
LABELS = {"ran": "Borrowed", "unconfirmed": "Borrowed, unconfirmed", "lacking": "Lacking"}
INTRODUCTION = """\
# Paddle names

Search this page for a name that your script uses. `paddle.matmul` is built in,
`paddle.linalg.det` is borrowed, and `paddle.fft.fft` is lacking.

- **Built in:** simamp's own. It needs no Paddle.
- **Borrowed:** [found through Paddle's source](borrowing.md), so it needs the `paddle` extra. It
  passed a trial run on `a100`.
- **Borrowed, unconfirmed:** it can be imported, and nothing that it needs is known to be lacking.
  But it had no trial, or its trial failed for another reason.
- **Lacking:** it needs a part of Paddle's compiled library that simamp does not have, and
  [fails by name](borrowing.md#what-is-lacking).

Brackets hold up to three ops that a name's code can call and simamp lacks. After a borrowed name,
they mean that it ran without them, but that some arguments or devices need them.

A name that works may still refuse an argument, or
[differ from Paddle](paddle-programs.md#differences-from-paddle). To check a whole script, use
[`--keep-going`](command-line.md#all-that-a-script-lacks).

## Method

`python -m tools.api_coverage` writes this page. It covers the built-in names, and the public
functions, classes and properties of Paddle 3.3.1, in the namespaces below.

A name's trial is the example in its docstring or, for a function of tensors, a call on small real
tensors. A name that passes neither is lacking if a trial stopped at something that simamp lacks,
or if its code can call a lacking op. A trial shows only that a name runs; a
[survey](model-zoo.md#docstring-examples) compares values.

Examples that download or start processes are not run. Nor are those of `distributed` and
`vision.models`: for these, see [Several cards](several-cards.md) and [Model zoos](model-zoo.md).

## Counts
"""


def find(root, namespace):
    return reduce(getattr, filter(None, namespace.split(".")), root)


def own_names(home):
    """Reads only dictionaries, so that nothing is borrowed."""
    if inspect.isclass(home):
        return {name: inspect.getattr_static(home, name) for name in dir(home)}
    own = vars(home)
    return {name: own[name] for name in own.get("__all__", own)}


def provided(namespace):
    """Its built-in public functions, classes and properties."""
    return {
        name: value
        for name, value in sorted(own_names(find(paddle, namespace)).items())
        if not name.startswith("_")
        and (callable(value) or isinstance(value, property))
        and not inspect.ismodule(value)
        and not getattr(value, "is_absent", False)
    }


def built_in():
    """The built-in names of every namespace on the page."""
    return {
        space: list(provided(space)) if space in NAMESPACES else []
        for space in sorted([*NAMESPACES, *ONLY_BORROWED])
    }


def title(namespace):
    return f"`paddle.{namespace}`" if namespace else "`paddle`"


def bullet(label, entries):
    text = f"- **{label}:** {', '.join(entries)}."
    return textwrap.fill(text, 120, subsequent_indent="  ") + "\n" if entries else ""


def opening(namespace, names):
    """The part of a namespace's section that can be checked without trying anything."""
    return f"\n## {title(namespace)}\n\n" + bullet("Built in", [f"`{name}`" for name in names])


def entry(name, verdict):
    return f"`{name}` ({', '.join(verdict.needs[:3])})" if verdict.needs else f"`{name}`"


def page():
    own = built_in()
    rows, sections = [], []
    for space, judged in verdicts(own).items():
        kinds = {
            label: [entry(*item) for item in sorted(judged.items()) if item[1].kind == kind]
            for kind, label in LABELS.items()
        }
        counts = [str(len(names)) for names in (own[space], *kinds.values())]
        rows.append(f"| {title(space)} | {' | '.join(counts)} |\n")
        sections += [opening(space, own[space]), *map(bullet, kinds, kinds.values())]
    header = "\n| namespace | built in | borrowed | unconfirmed | lacking |\n" + "|---" * 5 + "|\n"
    return "".join([INTRODUCTION, header, *rows, *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
