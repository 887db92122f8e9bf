"""Rewrites simamp/loading/names.toml from the installed Paddle wheel."""

import inspect
import textwrap
from collections import defaultdict
from functools import reduce
from pathlib import Path

import paddle

TABLE = Path(__file__).parent.parent / "simamp" / "loading" / "names.toml"
LIBRARY = "paddle.base.libpaddle"
CLASSES = [
    "paddle.Tensor",
    "paddle.nn.Layer",
    "paddle.optimizer.Optimizer",
    "paddle.optimizer.AdamW",
]
# Paddle's Python asks these of a GPU or XPU build, and the CPU wheel has none of them.
OF_OTHER_BUILDS = {
    LIBRARY: """
        CUDAGraph XPUGraph cuda_empty_cache get_cuda_current_device_id get_device_properties
        get_xpu_current_device_id get_xpu_device_properties xpu_empty_cache
    """,
    f"{LIBRARY}.eager.ops.legacy": "fused_gemm_epilogue",
}


def find(path):
    return reduce(getattr, path.split(".")[1:], paddle)


def compiled_modules(path, module):
    yield path, module
    for name, value in sorted(vars(module).items()):
        if inspect.ismodule(value) and value.__name__ == f"{module.__name__}.{name}":
            yield from compiled_modules(f"{path}.{name}", value)


def home_of(name, member):
    """Where a member is defined, as `module` or `module:outer`, and what it is called there."""
    function = getattr(member, "fget", None) or getattr(member, "__func__", member)
    if not inspect.isfunction(function):
        return "", name
    if function.__module__.endswith("generated_tensor_methods_patch"):
        return "paddle._C_ops", name
    outer, *inner = function.__qualname__.replace(".<locals>", "").split(".")
    if len(inner) > 1 or (inner and not outer.startswith("monkey_patch") and outer.islower()):
        return "paddle.tensor", name
    if not inner:
        return "paddle.tensor", name if hasattr(paddle.tensor, name) else outer
    return f"{function.__module__}:{outer}", inner[0] if outer.islower() else name


def members(owner):
    homes = defaultdict(list)
    for name, member in sorted(vars(owner).items()):
        home, defined_as = home_of(name, member)
        if home == "paddle.tensor" and not hasattr(paddle.tensor, defined_as):
            home = member.__module__
        if not name.endswith("__") or (home == "paddle.tensor" and name != "__init__"):
            homes[home].append(name if name == defined_as else f"{name}={defined_as}")
    return dict(sorted(homes.items()))


def entry(key, names):
    return f'"{key}" = """\n{textwrap.fill(" ".join(names), 100)}\n"""\n'


def table():
    modules = dict(compiled_modules(LIBRARY, find(LIBRARY)))
    lines = [
        "# Names of Paddle 3.3.1 that its .py files do not show, or show only when they run.\n",
        "# `python tools/paddle_names.py` writes this file.\n\n[modules]\n",
    ]
    for path, module in modules.items():
        names = {name for name in vars(module) if not name.endswith("__")}
        names |= set(OF_OTHER_BUILDS.get(path, "").split())
        lines.append(entry(path, sorted(names)))
    for path in CLASSES:
        lines.append(f'\n[members."{path}"]\n')
        lines += [entry(*home) for home in members(find(path)).items()]
    return "".join(lines)


if __name__ == "__main__":
    TABLE.write_text(table(), encoding="utf-8")
