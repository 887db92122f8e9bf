"""Borrowing from the real wheel: what can be imported, and what `hasattr` says."""

import importlib
import inspect
import subprocess
import sys
import tomllib

import pytest

import simamp
from simamp import paddle
from simamp.loading.alias import paddle_alias
from simamp.loading.compiled import _table
from simamp.loading.source import choose

NAMESPACES = [
    "", "Tensor", "amp", "autograd", "base", "base.core", "base.framework", "device", "distributed",
    "distributed.fleet", "distributed.fleet.meta_parallel", "distribution", "framework", "incubate",
    "incubate.nn.functional", "inference", "io", "jit", "linalg", "metric", "nn", "nn.Layer",
    "nn.functional", "nn.initializer", "nn.quant", "nn.utils", "optimizer", "optimizer.Optimizer",
    "profiler", "static", "tensor", "text", "utils", "vision.datasets", "vision.ops",
    "vision.transforms",
]  # fmt: skip


def find(root, namespace):
    for name in filter(None, namespace.split(".")):
        root = getattr(root, name)
    return root


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("namespace", NAMESPACES)
def test_every_name_of_paddles_is_there(real, namespace):
    theirs, ours = find(real, namespace), find(paddle, namespace)
    names = [name for name in dir(theirs) if not name.endswith("__") and name != "annotations"]
    with simamp.simulate("cpu"):
        assert [name for name in names if not hasattr(ours, name)] == []


@pytest.mark.parametrize("name", ["fluid", "fft_c2c", "nn.Invented", "base.core.invented"])
def test_what_paddle_lacks_is_not_there(real, name):
    namespace, _, last = name.rpartition(".")
    assert not hasattr(find(real, namespace), last)
    assert not hasattr(find(paddle, namespace), last)


def test_every_module_that_paddle_loads_can_be_imported_without_its_library(real):
    modules = [name for name in sys.modules if name.startswith("paddle.")]
    script = f"""if True:
        import importlib, pathlib
        from simamp.loading.alias import paddle_alias
        with paddle_alias():
            for name in {[name for name in modules if ".sot" not in name]}:
                importlib.import_module(name)
        maps = pathlib.Path("/proc/self/maps")
        assert not maps.exists() or "libpaddle" not in maps.read_text()
    """
    result = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_star_import_takes_borrowed_names_too(real):
    with paddle_alias():
        names = {}
        exec("from paddle.nn import *\nfrom paddle.optimizer import *", names)
        assert importlib.import_module("paddle.nn.layer.activation").ReLU is names["ReLU"]
    assert {*real.nn.__all__, *real.optimizer.__all__} <= names.keys()
    assert inspect.getfile(names["PixelShuffle"].forward) == inspect.getfile(real.nn.PixelShuffle)


def test_the_table_of_compiled_names_is_the_wheels(real):
    from tools import paddle_names

    assert _table()["modules"] == tomllib.loads(paddle_names.table())["modules"]


def test_placements_answer_as_paddles(real):
    def answers(dist):
        made = [dist.Replicate(), dist.Shard(1), dist.Shard(0, split_factor=2), dist.Partial()]
        return [
            (repr(x), x.is_shard(), x.is_shard(1), x.is_replicated(), x.is_partial(), x == made[1])
            for x in made
        ]

    assert answers(paddle.distributed) == answers(real.distributed)


def test_our_models_build_on_paddles_vision_ops():
    with paddle_alias(choose(prefer=["paddle.vision.ops"])), simamp.simulate("a100"):
        from paddle import ones, vision

        block = vision.ops.ConvNormActivation
        model = vision.MobileNetV1(scale=0.125, num_classes=3)
        model.eval()
        assert not block.__init__.__code__.co_filename.startswith(simamp.__path__[0])
        assert isinstance(model.conv1, block)
        assert model(ones([2, 3, 32, 32])).shape == [2, 3]


@pytest.mark.parametrize("package", ["paddle.tensor", "paddle.device"])
def test_a_package_that_cannot_be_preferred_is_named(package):
    with (
        pytest.raises(simamp.InputError, match=f"--prefer-source {package} is not supported"),
        paddle_alias(choose(prefer=[package])),
    ):
        pass
