"""The loader, on a small imitation of Paddle's source."""

import importlib
import json
import os
import pickle
import sys
import threading
from decimal import Decimal
from unittest import mock

import pytest

import simamp
from simamp.engine.machine import current_machine, running
from simamp.loading.alias import paddle_alias
from simamp.loading.finder import borrowing
from simamp.loading.source import Borrowing, Choice, choose
from simamp.loading.substitutes import SUBSTITUTES
from tests.support import run_simamp, write

SOURCE = {
    "__init__.py": """
        from . import toys
        from .toys.spin import spin
        raise SystemExit("Paddle's own start-up must never run")
    """,
    "version/__init__.py": "full_version = '3.3.1'",
    "base/framework.py": "",
    "tensor/math.py": "",
    "nn/layer/layers.py": """
        class Layer:
            def to_static_state_dict(self):
                return float(len(self.state_dict()))
    """,
    "nn/functional/activation.py": """
        def relu(x):
            return "theirs"
        def run(x):
            return "their helper"
        def helped(x):
            return run(x)
        def twice_helped(x):
            return helped(x)
        def both(x):
            return relu(x), run(x)
    """,
    "regularizer.py": """
        class WeightDecayRegularizer: ...
        class L1Decay: ...
        class L2Decay: ...
    """,
    "toys/__init__.py": """
        from .spin import spin
        def __getattr__(name):
            if name == "made_up":
                return "on demand"
            raise AttributeError(name)
    """,
    "toys/spin.py": """
        import math
        import not_installed
        import paddle
        from paddle import _C_ops
        from paddle.base.libpaddle import CompiledProgram
        from .state import register
        if paddle.is_compiled_with_cuda():
            BUILD = "gpu"
        else:
            BUILD = "other"
        STRATEGY = CompiledProgram()
        class Special(CompiledProgram): ...
        @register
        def spin(x):
            from paddle.nn.functional.activation import run
            return paddle.exp(x), run(x)
        def transform(x):
            return _C_ops.fft_c2c(x)
    """,
    "toys/reader.py": """
        from .state import calls, seen
        from .faulty import missing
        import importlib
        def by_name():
            return importlib.import_module("paddle.toys.state")
        def read():
            return calls, seen()[0]
        def fail():
            return missing
    """,
    "toys/faulty.py": "{}['key']",
    "toys/typo.py": """
        ENABLED = Treu
        def answer():
            return 1 if ENABLED else 0
    """,
    "toys/state.py": """
        REGISTRY, calls = [], 0
        class Counter:
            made = 0
        shared = Counter()
        def register(function):
            REGISTRY.append(function.__name__)
            return function
        def use():
            global calls
            calls += 1
            Counter.made += 1
            shared.last = calls
            REGISTRY.append("used")
        def seen():
            return calls, Counter.made, vars(shared), REGISTRY
    """,
}


@pytest.fixture
def source(tmp_path):
    for name, text in SOURCE.items():
        write(tmp_path / "python/paddle" / name, text)
    return tmp_path / "python/paddle"


@pytest.fixture
def paddle(source):
    with paddle_alias(choose(source)):
        yield importlib.import_module("paddle")


def test_a_borrowed_function_runs_on_the_engine_and_not_on_our_helpers(paddle):
    result, helped = paddle.spin(paddle.zeros([1]))
    assert (result.tolist(), helped) == ([1.0], "their helper")
    ours, helped = paddle.nn.functional.activation.both(paddle.full([1], -2.0))
    assert (ours.tolist(), helped) == ([0.0], "their helper")


def test_a_name_is_one_object_under_every_path(paddle):
    module = importlib.import_module("paddle.toys.spin")
    assert paddle.spin is paddle.toys.spin is module.spin
    assert module is importlib.import_module("simamp.paddle.toys.spin")
    assert pickle.loads(pickle.dumps(paddle.spin)) is paddle.spin


def test_a_modules_own_getattr_is_asked_last(paddle):
    assert paddle.toys.made_up == "on demand"
    assert paddle.toys.spin is paddle.spin


def test_probes_take_paddles_branch(paddle):
    assert hasattr(paddle._C_ops, "fft_c2c")
    assert hasattr(paddle.ones([1]), "is_coalesced")
    assert not hasattr(paddle._C_ops, "invented")
    assert not hasattr(paddle, "fluid")
    assert importlib.util.find_spec("paddle.fluid") is None
    with pytest.raises(ImportError, match=r"paddle\.toys\.invented"):
        exec("from paddle.toys import invented")


def test_a_lack_shows_on_use(paddle):
    module = importlib.import_module("paddle.toys.spin")
    assert not isinstance(1, module.Special)
    for use, name in [
        (lambda: module.transform(1), "fft_c2c"),
        (module.Special, "CompiledProgram"),
        (module.STRATEGY, "STRATEGY.*CompiledProgram"),
        (lambda: paddle.ones([1]).is_coalesced(), "Tensor.is_coalesced"),
    ]:
        with pytest.raises(simamp.UnsupportedError, match=name):
            use()


def test_a_layer_borrows_members_but_its_sublayers_come_first(paddle):
    layer = paddle.nn.Linear(1, 1)
    assert layer.to_static_state_dict() == 2.0
    layer.ipu = paddle.nn.ReLU()
    assert isinstance(layer.ipu, paddle.nn.ReLU)


def test_what_depends_on_the_build_follows_the_machine(paddle):
    module = importlib.import_module("paddle.toys.spin")
    with simamp.simulate("xpu2"):
        assert module.BUILD == "other"
    assert module.BUILD == "gpu"


def test_state_belongs_to_the_machine_and_starts_as_importing_left_it(paddle):
    assert paddle.spin
    state, used = paddle.toys.state, (1, 1, {"last": 1}, ["spin", "used"])
    state.use()
    with simamp.simulate():
        assert state.seen() == (0, 0, {}, ["spin"])
        outer = current_machine()
    assert state.seen() == used
    mine = current_machine()
    with running(outer):
        fork = mine.fork()
    with running(fork):
        state.use()
        assert state.seen()[0] == 2
    assert state.seen() == used


def test_to_borrowed_code_paddle_is_ours_even_without_the_alias(source):
    with borrowing(choose(source)):
        toys = importlib.import_module("simamp.paddle.toys")
        assert toys.reader.by_name() is toys.state


def test_a_fork_of_the_running_machine_has_its_state(paddle):
    paddle.toys.state.use()
    with running(current_machine().fork()):
        assert paddle.toys.state.seen()[0] == 1


def test_an_imported_global_does_not_carry_state_to_another_machine(paddle):
    paddle.toys.state.use()
    paddle.toys.reader.read()
    with simamp.simulate():
        assert paddle.toys.reader.read() == (0, 0)


def test_a_patch_holds_on_every_machine_and_leaves_nothing_behind(paddle):
    state = paddle.toys.state
    with mock.patch("paddle.toys.state.seen", return_value=["patched"]), simamp.simulate():
        assert state.seen() == ["patched"]
        assert paddle.toys.reader.read() == (0, 0)  # As on Paddle, it imported the original.
    assert (state.seen()[0], paddle.toys.reader.read()) == (0, (0, 0))
    with mock.patch("paddle.spin", return_value="patched"), simamp.simulate():
        assert paddle.spin() == "patched"
    assert paddle.spin.__name__ == "spin"


def test_a_patch_reaches_borrowed_neighbours_in_a_module_of_ours(paddle):
    module = paddle.nn.functional.activation
    with mock.patch.object(module, "both", return_value="patched"):
        assert module.both(0) == "patched"
    assert module.both(paddle.ones([1]))[1] == "their helper"
    with mock.patch.object(module, "helped", return_value="patched"):
        assert module.twice_helped(0) == "patched"
    assert module.twice_helped(0) == "their helper"


def test_a_module_that_fails_is_not_kept_and_its_error_shows(paddle):
    for _ in range(2):
        with pytest.raises(ImportError, match=r"loading missing for .*reader") as raised:
            paddle.toys.reader.fail()
        assert repr(raised.value.__cause__) == "KeyError('key')"
        assert "simamp.paddle.toys.faulty" not in sys.modules


def test_a_failed_definition_does_not_pass_for_a_value(paddle):
    with pytest.raises(simamp.UnsupportedError, match=r"ENABLED.*typo.py:\d+ failed with NameE"):
        paddle.toys.typo.answer()


def test_a_thread_may_import_a_module_that_a_loading_thread_needs(source, monkeypatch):
    gate = mock.Mock(loading=threading.Event(), imported=threading.Event())
    monkeypatch.setitem(sys.modules, "gate", gate)
    slow = """
        import gate
        from .state import calls
        gate.loading.set()
        RESULT = gate.imported.wait(5), calls
    """
    write(source / "toys/slow.py", slow)

    def import_meanwhile():
        gate.loading.wait(5)
        importlib.import_module("simamp.paddle.toys.state")
        gate.imported.set()

    with paddle_alias(choose(source)):
        toys = importlib.import_module("paddle.toys")
        thread = threading.Thread(target=import_meanwhile, daemon=True)
        thread.start()
        assert toys.slow.RESULT == (True, 0)
        thread.join()


def test_whether_a_machine_borrowed_does_not_depend_on_earlier_ones(paddle):
    def borrows(code):
        with simamp.simulate() as machine:
            exec(code, {"paddle": paddle})
            return bool(machine.state(Borrowing).version)

    for code, expected in [
        ("import paddle.toys.state", False),
        ("paddle.toys.reader", False),
        ("paddle.toys.state.seen()", True),
        ("paddle.nn.Linear(1, 1).to_static_state_dict", True),
    ]:
        assert (borrows(code), borrows(code)) == (expected, expected), code


@pytest.mark.parametrize("name", ["paddle-3.3.1", "my [patched] päddle"])
def test_the_source_folder_may_have_any_name(source, name):
    with paddle_alias(choose(source.rename(source.with_name(name)))):
        assert importlib.import_module("paddle").spin.__name__ == "spin"


def test_without_a_source_a_borrowed_member_says_how_to_get_one(without_source):
    layer, tensor = without_source.nn.Linear(1, 1), without_source.ones([1])
    for owner, name in [(layer, "to_static_state_dict"), (tensor, "is_coalesced")]:
        assert not hasattr(owner, name)
        with pytest.raises(simamp.UnsupportedError, match=f"{name}.*python/paddle"):
            getattr(owner, name)


def test_without_a_source_model_files_still_import(without_source):
    from paddle.distributed.fleet.utils import recompute

    with pytest.raises(simamp.UnsupportedError, match=r"utils\.recompute.*python/paddle"):
        recompute(print)


def test_a_preferred_module_replaces_ours_until_the_block_ends(source):
    ours = importlib.import_module("simamp.paddle").regularizer.L2Decay
    with paddle_alias(choose(source, ["paddle.regularizer"])):
        assert importlib.import_module("paddle.regularizer").__file__.startswith(str(source))
    assert sys.modules["simamp.paddle"].regularizer.L2Decay is ours


def test_without_a_source_a_borrowed_name_says_how_to_get_one(tmp_path):
    with paddle_alias(Choice(str(tmp_path / "gone"))):
        paddle = importlib.import_module("paddle")
        assert paddle.ones([1]).tolist() == [1.0]
        assert not hasattr(paddle, "metric")
        for code in ("paddle.metric", "import paddle.metric", "from paddle import metric"):
            with pytest.raises(simamp.UnsupportedError, match=r"paddle\.metric.*python/paddle"):
                exec(code)


def test_the_command_line_gives_the_users_line(source, tmp_path):
    write(tmp_path / "s.py", "from paddle.toys.spin import transform\ntransform(1)")
    result = run_simamp("run", "s.py", "--paddle-source", source, cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr == "simamp: s.py:2: simamp lacks paddle._C_ops.fft_c2c.\n"


@pytest.mark.slow
def test_a_recording_notes_the_source_only_if_it_borrowed(source, tmp_path):
    write(tmp_path / "own.py", "import paddle\npaddle.exp(paddle.ones([1]))")
    write(tmp_path / "lent.py", "import paddle\npaddle.spin(paddle.ones([1]))")
    environment = os.environ | {"SIMAMP_PADDLE_SOURCE": "python/paddle"}
    for command in (["record", "own.py", "lent.py"], ["check"]):
        assert run_simamp(*command, cwd=tmp_path, env=environment).returncode == 0
    own, lent = (
        json.loads((tmp_path / f"golden/{name}/a100.jsonl").read_text().partition("\n")[0])
        for name in ("own", "lent")
    )
    assert ("paddle_source" in own, lent["paddle_source"]) == (False, "3.3.1")


@pytest.mark.parametrize(
    ("folder", "prefer", "message"),
    [
        ("gone", [], "no such folder"),
        (".", [], "not Paddle's Python package.*Give .*python.paddle"),
        ("old", [], "it is Paddle 2.6.2, and simamp models 3.3.1"),
        ("python/paddle", ["paddle.toy"], "no such package. Did you mean 'paddle.toys'"),
        ("python/paddle", ["paddle.toys/spin"], "no such package"),
        ("python/paddle", ["paddle.toys."], "no such package"),
        ("python/paddle", ["paddle.base"], "compiled library"),
    ],
)
def test_an_unfit_source_gets_one_message(source, tmp_path, folder, prefer, message):
    write(tmp_path / "old/version/__init__.py", "full_version    = '2.6.2'")
    with pytest.raises(simamp.InputError, match=message):
        choose(tmp_path / folder, prefer)


@pytest.mark.parametrize("text", ["def broken(:", "1 / 0", "x = undefined"])
def test_a_preferred_module_that_does_not_load_is_named(source, text):
    write(source / "regularizer.py", text)
    with (
        pytest.raises(simamp.InputError, match=r"regularizer.* failed with"),
        paddle_alias(choose(source, ["paddle.regularizer"])),
    ):
        pass


def test_the_profiler_accepts_its_calls_and_writes_nothing(tmp_path):
    from simamp.paddle import profiler

    handler = profiler.export_chrome_tracing(str(tmp_path / "log"))
    running_profiler = profiler.Profiler(scheduler=(1, 2), on_trace_ready=handler)
    with running_profiler, profiler.RecordEvent("step"):
        running_profiler.step(8)
    running_profiler.summary(profiler.SortedKeys.GPUTotal)
    assert (running_profiler.step_num, list(tmp_path.iterdir())) == (1, [])


def test_a_part_that_our_other_modules_need_cannot_be_preferred(source):
    write(source / "optimizer/__init__.py", "")
    write(source / "optimizer/adam.py", "class Adam: ...")
    message = r"--prefer-source paddle\.optimizer\.adam is not supported: simamp's own paddle\."
    with (
        pytest.raises(simamp.InputError, match=message),
        paddle_alias(choose(source, ["paddle.optimizer.adam"])),
    ):
        pass


@pytest.mark.parametrize(
    ("package", "is_built_in"),
    [
        ("paddle.amp", False),
        ("paddle.amp.auto_cast", False),
        ("paddle.amp.grad_scaler", False),
        ("paddle.amp.debugging", True),
        ("paddle.optimizer", True),
    ],
)
def test_amp_is_built_in_unless_a_part_that_takes_overrides_is_preferred(package, is_built_in):
    choice = Choice(prefer=("paddle.nn", package))
    assert choice.has_built_in_amp == is_built_in
    assert choice.with_built_in_amp().prefer == (choice.prefer if is_built_in else ("paddle.nn",))


@pytest.mark.parametrize(("name", "exact"), [("log", Decimal.ln), ("log10", Decimal.log10)])
def test_borrowed_code_gets_correctly_rounded_logarithms(name, exact):
    function = getattr(SUBSTITUTES["math"], name)
    assert [function(x) for x in range(1, 100)] == [float(exact(Decimal(x))) for x in range(1, 100)]
