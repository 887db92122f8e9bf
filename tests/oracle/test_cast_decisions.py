"""Cast decisions and whole programs against the graphs that real Paddle builds."""

import ctypes
import importlib
import itertools
import multiprocessing
import shutil
import subprocess
import sysconfig
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import simamp
from simamp import paddle

M, V, IMAGE = [4, 4], [4], [2, 4, 4, 4]
CALLS = {
    "matmul": (lambda p, F, a, b: p.matmul(a, b), M, M),
    "bmm": (lambda p, F, a, b: p.bmm(a, b), [2, 4, 4], [2, 4, 4]),
    "linear": (lambda p, F, *xs: F.linear(*xs), M, M, V),
    "conv2d": (lambda p, F, *xs: F.conv2d(*xs), IMAGE, [4, 4, 1, 1], V),
    "depthwise": (lambda p, F, x, w: F.conv2d(x, w, groups=4), IMAGE, [4, 1, 1, 1]),
    "conv2d_transpose": (lambda p, F, x, w: F.conv2d_transpose(x, w), IMAGE, [4, 4, 1, 1]),
    "add": (lambda p, F, a, b: a + b, M, V),
    "multiply by 0-d": (lambda p, F, a, b: a * b, M, []),
    "divide": (lambda p, F, a, b: a / b, M, M),
    "maximum": (lambda p, F, a, b: p.maximum(a, b), M, M),
    "less": (lambda p, F, a, b: a < b, M, M),
    "concat": (lambda p, F, a, b: p.concat([a, b]), M, M),
    "add_n": (lambda p, F, a, b: p.add_n([a, b]), M, M),
    "layer_norm": (lambda p, F, x, g: F.layer_norm(x, 4, g, g), M, V),
    "group_norm": (lambda p, F, x, g: F.group_norm(x, 2, weight=g, bias=g), IMAGE, V),
    "embedding": (lambda p, F, w: F.embedding(p.zeros([2], "int64"), w), M),
    "cross_entropy": (lambda p, F, x: F.cross_entropy(x, p.zeros([4], "int64")), M),
    "interpolate": (lambda p, F, x: F.interpolate(x, [8, 8]), IMAGE),
    "pool": (lambda p, F, x: F.max_pool2d(x, 2), IMAGE),
    "with numbers": (lambda p, F, x: (x * 2 / 3) ** 2, M),
    "reshape": (lambda p, F, x: x.reshape([-1]), M),
    "sum to float32": (lambda p, F, x: x.sum(dtype="float32"), M),
    **{
        name: (lambda p, F, x, name=name: getattr(p, name)(x), M)
        for name in (
            "exp",
            "log",
            "sqrt",
            "square",
            "tanh",
            "sum",
            "mean",
            "max",
            "argmax",
            "cumsum",
        )
    },
    **{
        name: (lambda p, F, x, name=name: getattr(F, name)(x), M)
        for name in ("relu", "gelu", "sigmoid", "softmax", "log_softmax", "softplus", "dropout")
    },
}
MODES = [
    {"level": "O0"},
    {"level": "OD"},
    {"level": "O1"},
    {"level": "O2"},
    {"level": "O2", "use_promote": False},
    {
        "custom_white_list": ["elementwise_add", "softmax", "layer_norm"],
        "custom_black_list": ["matmul_v2", "relu"],
    },
]
# Paddle passes attributes to ops through these.
BOOKKEEPING = {
    "data",
    "memcpy",
    "split",
    "full",
    "full_int_array",
    "combine",
    "parameter",
    "shape64",
    "memcpy_d2h",
    "full_like",
    "assign_value_",
}


@pytest.fixture(scope="module")
def builds_halves(real, wheel, tmp_path_factory):
    compiler = shutil.which("g++") or pytest.skip("g++ is not installed")
    library = tmp_path_factory.mktemp("oracle") / "half_kernels.so"
    includes = [
        f"-I{path}"
        for path in (
            wheel / "include",
            wheel / "include/third_party",
            sysconfig.get_path("include"),
        )
    ]
    source = Path(__file__).with_name("half_kernels.cc")
    libraries = [f"-L{wheel / 'libs'}", "-lphi_core", "-lcommon", f"-Wl,-rpath,{wheel / 'libs'}"]
    subprocess.run(
        [
            compiler,
            "-std=c++17",
            "-shared",
            "-fPIC",
            "-w",
            *includes,
            source,
            *libraries,
            "-o",
            library,
        ],
        check=True,
    )
    ctypes.CDLL(str(library)).register_half_kernels()
    return real


@contextmanager
def building(p, guard="IrGuard"):
    with simamp.simulate("cpu"), getattr(p.pir_utils, guard)(), p.utils.unique_name.guard():
        program = p.static.Program()
        with p.static.program_guard(program, p.static.Program()):
            yield program


def listed(program):
    """Each op's name, and the dtype of its main result."""
    ops = []
    for op in program.global_block().ops:
        name = op.name().partition(".")[2]
        if name not in BOOKKEEPING:
            results = [
                x
                for x in op.results()
                if not hasattr(x, "is_dense_tensor_type")
                or (x.initialized() and x.is_dense_tensor_type())
            ]
            shown = results[: 2 if name.startswith("cross_entropy") else 1]
            ops.append((name, " ".join(sorted(x.dtype.name for x in shown))))
    return ops


def decisions(p, call, shapes, dtypes, options):
    with building(p) as program:
        inputs = [
            p.static.data(f"x{i}", *spec) for i, spec in enumerate(zip(shapes, dtypes, strict=True))
        ]
        try:
            with p.amp.auto_cast(**options):
                call(p, p.nn.functional, *inputs)
        except (TypeError, ValueError):
            return None
        return listed(program)


@pytest.mark.parametrize("name", CALLS)
def test_casts_match_paddles(builds_halves, name):
    call, *shapes = CALLS[name]
    compared = 0
    for mode, dtype in itertools.product(MODES, ["float16", "bfloat16"]):
        for dtypes in itertools.product(
            ["float32", "float16", "bfloat16", "float64"], repeat=len(shapes)
        ):
            ours, theirs = (
                decisions(p, call, shapes, dtypes, mode | {"dtype": dtype})
                for p in (paddle, builds_halves)
            )
            # Real Paddle leaves some mixed dtypes to be refused by the kernel, when it runs.
            if theirs is not None and (ours is not None or set(dtypes) in ({"float32"}, {dtype})):
                assert ours == theirs, (mode, dtype, dtypes)
                compared += 1
    assert compared >= 36


def network(p):
    nn = p.nn
    layers = (
        nn.Conv2D(4, 4, 1),
        nn.BatchNorm2D(4),
        nn.ReLU(),
        nn.MaxPool2D(2),
        nn.Flatten(),
        nn.Linear(16, 4),
        nn.LayerNorm(4),
    )
    return nn.Sequential(*layers), p.static.data("x", [-1, 4, 4, 4], "float32")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("level", "dtype", "master_grad"),
    [
        ("O1", "float16", False),
        ("O2", "float16", False),
        ("O2", "float16", True),
        ("O2", "bfloat16", False),
    ],
)
def test_a_pir_training_program_has_paddles_ops(builds_halves, level, dtype, master_grad):
    def program_of(p):
        with building(p) as program:
            model, x = network(p)
            optimizer = p.optimizer.AdamW(parameters=model.parameters())
            model, optimizer = p.amp.decorate(
                model, optimizer, level, dtype, master_grad=master_grad
            )
            scaler = p.amp.GradScaler()
            with p.amp.auto_cast(level=level, dtype=dtype):
                loss = model(x).mean()
            scaler.minimize(optimizer, scaler.scale(loss))
            unlike = (
                "check_finite",
                "update_loss",
                "adamw",
            )  # Their results come in another order.
            return Counter(
                (name, None if name.startswith(unlike) or "_grad" in name else kind)
                for name, kind in listed(program)
            )

    assert program_of(paddle) == program_of(builds_halves)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_promote": True},
        {"level": "O2"},
        {"level": "O2", "use_promote": True},
        {"level": "O2", "master_grad": True},
        {"level": "O2", "use_amp_guard": True},
    ],
    ids=str,
)
def test_the_old_rewrite_gives_paddles_counts(untouched_paddle, options, dtype):
    theirs = untouched_paddle.submit(old_program_counts, "paddle", options, dtype)
    assert old_program_counts("simamp.paddle", options, dtype) == theirs.result()


@pytest.fixture(scope="module")
def untouched_paddle(real):
    """The old IR trips over the extra kernels, so it gets a process without them."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


def any_in_the_old_ir(x):
    """The wheel's `paddle.any` works only in PIR, although the old rewrite calls it."""
    result = x.block.create_var(dtype="bool")
    x.block.append_op(
        type="reduce_any", inputs={"X": x}, outputs={"Out": result}, attrs={"reduce_all": True}
    )
    return result


def old_program_counts(package, options, dtype):
    p = importlib.import_module(package)
    if package == "paddle":
        p.any = any_in_the_old_ir
    with building(p, "OldIrGuard") as program:
        model, x = network(p)
        with p.static.amp.fp16_guard():
            x = model[0](x)
        loss = p.nn.functional.softmax(model[1:](x)).mean()
        lists = p.static.amp.AutoMixedPrecisionLists(dtype=dtype)
        lists.unsupported_list = set()
        p.static.amp.decorate(p.optimizer.AdamW(), lists, dtype=dtype, **options).minimize(loss)
        (table,) = p.static.amp.debugging._get_op_stats_list(program)
    skipped = ("fill_constant", "fill_any_like", "memcpy")
    return {
        name: (unit.fp16_calls, unit.bf16_calls, unit.fp32_calls)
        for name, unit in table.items()
        if name not in skipped
    }


def test_the_lists_are_paddles(real):
    assert (paddle.amp.white_list(), paddle.amp.black_list()) == (
        real.amp.white_list(),
        real.amp.black_list(),
    )
    assert paddle.static.amp.fp16_lists.gray_list == real.static.amp.fp16_lists.gray_list
