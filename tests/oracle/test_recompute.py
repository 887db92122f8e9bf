"""Paddle's `recompute` and its tracker of random states, borrowed."""

import importlib
import warnings
from functools import partial

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.support import op_events, run_simamp, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def module(p, path):
    return importlib.import_module(f"{p.__name__}.{path}")


def recompute(p, *args, **kwargs):
    return module(p, "distributed.fleet.utils").recompute(*args, **kwargs)


def tracker(p):
    return module(p, "distributed.fleet.layers.mpu.random").get_rng_state_tracker()


def hybrid(p, net, x, **context):
    context["mp_group"] = p.distributed.new_group([0])
    return module(p, "incubate.distributed.fleet").recompute_hybrid(context, net, x)


def in_two_segments(p, layers, x):
    return module(p, "incubate.distributed.fleet").recompute_sequential({"segments": 2}, layers, x)


def sequential(p, net, x):
    """Paddle unpacks a segment's result, so a bare tensor would be taken row by row."""
    return in_two_segments(p, [lambda x: (net[:4](x),), net[4:]], x)


def by_keyword(p, net, x, **options):
    return recompute(p, lambda unused=None, given=None: net(given), given=x, **options)


WAYS = {
    "reentrant": recompute,
    "hooks": partial(recompute, use_reentrant=False),
    "keywords": by_keyword,
    "keywords and hooks": partial(by_keyword, use_reentrant=False),
    "tuple": lambda p, net, x: recompute(p, lambda pair: net(p.concat(pair)), (*x.split(2),)),
    "two results": lambda p, net, x: recompute(p, lambda x: (net(x), x > 0), x)[0],
    "nested": lambda p, net, x: recompute(p, partial(recompute, p, net), x),
    "hooks within": lambda p, net, x: recompute(p, partial(WAYS["hooks"], p, net), x),
    "offloaded": lambda p, net, x: recompute(p, net, x * 1, offload_indices=[0]),
    "sequential": sequential,
}
# Paddle's code for these asks for a card.
WAYS_ON_CARDS = {"hybrid": hybrid, "hybrid, offloaded": partial(hybrid, offload=True)}


def plainly(p, net, x):
    return net(x)


def network(p, dropout):
    class Mixing(p.nn.Layer):
        """It keeps strided views for its gradient, and draws from the tracker's stream."""

        def forward(self, x):
            weights = p.nn.functional.softmax(x @ x.transpose([1, 0]))
            with tracker(p).rng_state():
                weights = p.nn.functional.dropout(weights, dropout)
            return weights @ x

    nn = p.nn
    layers = nn.Linear(8, 8), nn.GELU(), Mixing(), nn.Dropout(dropout), nn.LayerNorm(8)
    net = nn.Sequential(*layers, nn.Linear(8, 8), nn.Dropout(dropout))
    values = np.random.default_rng(0)
    for parameter in net.parameters():
        parameter.set_value(values.normal(0, 0.4, parameter.shape).astype("float32"))
    return net


def gradients(p, way, level="O0", dtype="float16", dropout=0.25):
    """Of two micro-steps, and then the next numbers of both random streams."""
    tracker(p).reset()
    tracker(p).add("model_parallel_rng", 5)
    p.seed(3)
    net = network(p, dropout)
    if level == "O2":
        net = p.amp.decorate(net, level=level, dtype=dtype)
    x = p.to_tensor(np.linspace(-2, 2, 32, dtype="float32").reshape(4, 8), stop_gradient=False)
    lists = {"custom_white_list": {"softmax"}, "custom_black_list": {"gelu"}}
    for _ in range(2):
        with p.amp.auto_cast(level != "O0", level=level, dtype=dtype, **lists):
            y = way(p, net, x)
        y.astype("float32").square().sum().backward()
    with tracker(p).rng_state():
        drawn = p.rand([2])
    found = [each.grad for each in (x, *net.parameters())]
    return [each.astype("float32").numpy() for each in (*found, drawn, p.rand([2]))]


def bits_on(device, way, *amp):
    with simamp.simulate(device):
        return [x.tobytes() for x in gradients(paddle, way, *amp)]


@pytest.mark.parametrize("level", ["O1", "O2"])
@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        *[(device, "float16") for device in ("a100", "v100", "xpu2", "xpu3", "cpu")],
        *[(device, "bfloat16") for device in ("a100", "xpu3")],
    ],
)
def test_gradients_are_those_without_it_in_every_bit(device, dtype, level):
    expected = bits_on(device, plainly, level, dtype)
    tries_all = (device, dtype) == ("a100", "float16")
    ways = WAYS | WAYS_ON_CARDS if tries_all else {n: WAYS[n] for n in ("reentrant", "hooks")}
    assert [n for n, way in ways.items() if bits_on(device, way, level, dtype) != expected] == []


@pytest.mark.parametrize("use_reentrant", [True, False])
def test_without_the_random_state_dropout_draws_another_mask(use_reentrant):
    way = partial(recompute, preserve_rng_state=False, use_reentrant=use_reentrant)
    assert bits_on("a100", way)[0] != bits_on("a100", plainly)[0]


@pytest.mark.parametrize("way", ["reentrant", "hooks"])
def test_the_second_run_has_the_dtypes_of_the_first(way):
    with op_events() as events:
        gradients(paddle, WAYS[way], "O1", "bfloat16")
    ran = [(e.op.label, e.dtype.name) for e in events if e.op.label in ("gelu", "softmax")]
    assert ran == [("gelu", "float32"), ("softmax", "bfloat16")] * 4


@pytest.mark.parametrize("way", WAYS)
def test_gradients_are_paddles(real, way):
    with simamp.simulate("cpu"):
        ours, theirs = (gradients(p, WAYS[way], dropout=0)[:-2] for p in (paddle, real))
    for actual, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("way", "error"),
    [
        (lambda p, net, x: WAYS["hooks"](p, partial(WAYS["hooks"], p, net), x), ValueError),
        (in_two_segments, TypeError),
        (lambda p, net, x: recompute(p, lambda pair: net(pair[0]), (x, 1)), ValueError),
    ],
    ids=["hooks within hooks", "a segment that gives a tensor", "a mixed tuple"],
)
def test_what_fails_on_paddle_fails(real, way, error):
    for p in (real, paddle):
        with pytest.raises(error):
            gradients(p, way)


def test_float32_on_a_card_without_bfloat16_hears_nothing_of_bfloat16():
    """Paddle's issue 57974: with AMP off, `recompute` asks for a disabled bfloat16 guard."""
    with simamp.simulate("v100"), warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        found = gradients(paddle, partial(recompute, preserve_rng_state=False), dropout=0)
        np.testing.assert_equal(found, gradients(paddle, plainly, dropout=0))
    assert [str(each.message) for each in heard if "bfloat16" in str(each.message)] == []


def test_a_tracked_stream_is_apart_from_the_global_one_and_can_be_saved(real, tmp_path):
    for p in (real, paddle):
        p.seed(1)
        first = p.rand([4]).tolist()
        p.seed(2)
        second = p.rand([4]).tolist()
        p.seed(1)
        tracker(p).reset()
        tracker(p).add("own", 2)
        p.save(tracker(p).get_states_tracker(), str(tmp_path / p.__name__))
        for _ in range(2):
            with tracker(p).rng_state("own"):
                assert p.rand([4]).tolist() == second
            tracker(p).set_states_tracker(p.load(str(tmp_path / p.__name__)))
        assert p.rand([4]).tolist() == first


def test_dropout_that_names_a_stream_is_plain_dropout():
    named = module(paddle, "distributed.fleet.layers.mpu.random").dropout
    results = []
    for dropout in (partial(named, rng_name="any"), paddle.nn.functional.dropout):
        paddle.seed(4)
        results.append(dropout(paddle.ones([64]), 0.25).tolist())
    assert results[0] == results[1]
    assert 0 in results[0]


ON_TWO_RANKS = """
    import paddle
    from paddle.distributed import all_gather_object, fleet
    from paddle.distributed.fleet import meta_parallel
    from paddle.incubate.distributed.fleet import recompute_hybrid

    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {"dp_degree": 1, "mp_degree": 2, "pp_degree": 1}
    fleet.init(is_collective=True, strategy=strategy)
    group = fleet.get_hybrid_communicate_group().get_model_parallel_group()

    def outcome(**context):
        meta_parallel.model_parallel_random_seed(7)
        wide = meta_parallel.ColumnParallelLinear(8, 16, has_bias=True, gather_output=False)
        narrow = meta_parallel.RowParallelLinear(16, 8, input_is_parallel=True)

        def block(x):
            with meta_parallel.get_rng_state_tracker().rng_state():
                hidden = paddle.nn.functional.dropout(wide(x))
            return paddle.nn.functional.dropout(narrow(hidden))

        x = paddle.randn([4, 8])
        x.stop_gradient = False
        with paddle.amp.auto_cast():
            y = recompute_hybrid({"mp_group": group, **context}, block, x) if context else block(x)
        y.astype("float32").square().sum().backward()
        return [each.grad.tolist() for each in (x, wide.weight, narrow.weight)]

    assert outcome() == outcome(partition=True) == outcome(partition=True, offload=True)
    shared, own = [], []
    all_gather_object(shared, paddle.rand([2]).tolist())
    with meta_parallel.get_rng_state_tracker().rng_state():
        all_gather_object(own, paddle.rand([2]).tolist())
    assert shared[0] == shared[1] and own[0] != own[1]
"""


@pytest.mark.slow
def test_tensor_parallel_ranks_each_keep_a_part_and_have_a_stream_of_their_own(tmp_path):
    script = write(tmp_path / "train.py", ON_TWO_RANKS)
    result = run_simamp("run", script, "--device", "a100", "--ranks", 2)
    assert result.returncode == 0, result.stderr
