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


def provided(namespace):
    """Its public functions and classes, less those that a module only imports for its own use."""
    home = find(paddle, namespace)
    exports_imports = inspect.isclass(home) or (
        hasattr(home, "__path__") and namespace not in ("incubate", "distributed.fleet")
    )
    members = {}
    for name in getattr(home, "__all__", None) or dir(home):
        value = inspect.getattr_static(home, name) if inspect.isclass(home) else getattr(home, name)
        is_ours = (
            exports_imports
            or getattr(value, "__module__", None) == home.__name__
            or name == "swiglu"
        )
        is_public = (
            not name.startswith("_")
            and not inspect.ismodule(value)
            and not getattr(value, "is_absent", False)
        )
        if (
            is_ours
            and is_public
            and (callable(value) or isinstance(value, property))
            and getattr(value, "__module__", "") != "typing"
        ):
            members[name] = value
    return {name: members[name] for name in sorted(members)}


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
            "`python tools/api_coverage.py` writes this page. A name that is not here fails, "
            "saying that",
            "simamp lacks it. See also [how simamp differs from "
            "Paddle](paddle-programs.md#differences-from-paddle).",
            "",
            "| namespace | names |",
            "|---|---|",
            *rows,
            "",
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
