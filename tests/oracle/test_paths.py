"""`simamp.paddle` has only Paddle's module paths, and each name is where Paddle has it.

Only `vars()` is consulted on our side, so nothing here is borrowed.
"""

import inspect
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

from simamp import paddle

ROOT = Path(paddle.__file__).parent
PATHS = sorted(
    ".".join(("paddle", *file.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__")
    for file in ROOT.rglob("*.py")
)
# The compiled library is one file that holds several modules, and only some builds have these.
COMPILED = "paddle.base.libpaddle"
OF_OTHER_BUILDS = {
    "XPUVersion", "cuda_empty_cache", "cudnn_version", "get_cuda_current_device_id",
    "get_cuda_device_count", "get_xpu_current_device_id", "get_xpu_device_count",
    "get_xpu_device_op_list", "get_xpu_device_version", "gpu_memory_available", "xpu_empty_cache",
    "nccl_version",
}  # fmt: skip
EXTRA = {
    COMPILED: OF_OTHER_BUILDS,
    "paddle.base.core": OF_OTHER_BUILDS,
    "paddle._legacy_C_ops": {"fused_gemm_epilogue"},
    "paddle.device": {"empty_cache", "memory_allocated", "memory_reserved"},
    # Paddle has these elsewhere. Programs written for simamp may take them from here.
    "paddle.jit": {"StaticFunction"},
    "paddle.tensor": {"Tensor", "assign", "bernoulli", "cat", "clone"},
}


def ours(path):
    return import_module(f"simamp.{path}")


def is_package(module):
    return "__path__" in vars(module)


def is_definition(value):
    return callable(value) and not inspect.ismodule(value)


def provided(module):
    own = vars(module)
    listed = own.get("__all__", [name for name in own if not name.endswith("__")])
    return {name: own[name] for name in listed}


def offered(module):
    """Borrowed code takes any name that it finds in one of our packages for Paddle's."""
    return vars(module) if is_package(module) else provided(module)


def names_in_wheel(path):
    try:
        return vars(import_module(path))
    except ModuleNotFoundError:
        return {}


@pytest.fixture(scope="module")
def theirs(real):
    return {path: names_in_wheel(path) for path in PATHS}


@pytest.fixture(scope="module")
def versions(theirs):
    """For each object of Paddle's and a name of it, what each of our modules provides as that."""
    found = defaultdict(dict)
    for path in set(PATHS) - {"paddle._C_ops"}:  # Ours take only the C++ order of arguments.
        for name, value in offered(ours(path)).items():
            if is_definition(original := theirs[path].get(name)):
                found[id(original), name][path] = value
    return found


@pytest.mark.parametrize("path", PATHS)
def test_a_module_is_paddles_and_provides_only_its_names(theirs, path):
    module = ours(path)
    assert theirs[path], "Paddle has no such module"
    assert path.startswith(COMPILED) or is_package(module) == ("__path__" in theirs[path])
    assert is_package(module) or "__all__" in vars(module), "it has no __all__"
    extra = {
        name
        for name, value in provided(module).items()
        if name not in theirs[path] and not inspect.ismodule(value)
    }
    extra -= EXTRA.get(path, set())
    assert not extra, " ".join(sorted(extra))


def test_every_path_of_a_name_gives_one_object(versions):
    split = {
        name: sorted(by_path)
        for (_, name), by_path in versions.items()
        if len(set(map(id, by_path.values()))) > 1
    }
    assert not split, str(split)


def test_a_name_is_in_its_defining_module_and_in_each_package_that_exports_it(theirs, versions):
    missing = set()
    for (identity, name), by_path in versions.items():
        if name == "signature_safe_contextmanager":  # Packages import it only to use it.
            continue
        if any(getattr(value, "is_absent", False) for value in by_path.values()):
            continue
        original = theirs[min(by_path)][name]
        homes = {
            path
            for path in PATHS
            if id(theirs[path].get(name)) == identity and is_package(ours(path))
        }
        home = getattr(original, "__module__", None) or ""
        if home.startswith("paddle.") and not home.startswith(COMPILED):
            homes |= {home} if vars(import_module(home)).get(name) is original else set()
        missing |= {f"{path}.{name}" for path in homes - by_path.keys()}
    assert not missing, " ".join(sorted(missing))


@pytest.mark.parametrize("path", PATHS)
def test_no_helper_has_the_name_of_something_that_paddle_defines_there(theirs, path):
    module = ours(path)
    helpers = vars(module).keys() - provided(module).keys()
    clashes = {
        name
        for name in helpers & theirs[path].keys()
        if is_definition(theirs[path][name])
        and getattr(theirs[path][name], "__module__", None) == path
    }
    assert not clashes
