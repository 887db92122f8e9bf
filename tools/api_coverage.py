"""Lists the Paddle names that simamp provides. Run it to rewrite docs/api-coverage.md."""

import inspect
from functools import reduce
from pathlib import Path

from simamp import paddle

PAGE = Path(__file__).parent.parent / "docs" / "api-coverage.md"
NAMESPACES = [
    "", "Tensor", "amp", "amp.debugging", "amp.GradScaler", "autograd", "cuda", "device",
    "device.cuda", "distributed", "distributed.fleet", "incubate", "incubate.nn.functional", "io",
    "jit", "nn", "nn.Layer", "nn.functional", "nn.initializer", "optimizer", "optimizer.Optimizer",
    "optimizer.lr", "pir_utils", "regularizer", "static", "static.amp", "static.nn",
    "vision.models", "vision.ops",
]  # fmt: skip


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


def page():
    rows = [
        f"| `{'.'.join(filter(None, ('paddle', space)))}` | "
        f"{', '.join(f'`{n}`' for n in provided(space))} |"
        for space in NAMESPACES
    ]
    return "\n".join(
        [
            "# Paddle names that simamp provides",
            "",
            "`python tools/api_coverage.py` writes this page. These names are built in, and need",
            "no Paddle. Any other is [borrowed from Paddle's source](borrowing.md). See also",
            "[how simamp differs from Paddle](paddle-programs.md#differences-from-paddle).",
            "",
            "| namespace | names |",
            "|---|---|",
            *rows,
            "",
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
