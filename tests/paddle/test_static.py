import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.paddle import nn, static

BATCH = np.linspace(-1, 1, 48, dtype="float32").reshape(3, 1, 4, 4)


def pieces(level, dtype):
    model = nn.Sequential(
        nn.Conv2D(1, 2, 3),
        nn.BatchNorm2D(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(8, 2),
    )
    optimizer = paddle.optimizer.AdamW(
        0.01, parameters=model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(0.5)
    )
    model, optimizer = paddle.amp.decorate(model, optimizer, level, dtype)

    def loss_of(x):
        with paddle.amp.auto_cast(level=level, dtype=dtype):
            assert (paddle.is_autocast_enabled(), paddle.get_autocast_dtype()) == (True, dtype)
            return model(x).square().mean()

    return loss_of, optimizer, paddle.amp.GradScaler(dtype == "float16", 64, incr_every_n_steps=2)


@pytest.mark.filterwarnings("ignore:When training")
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("level", ["O1", "O2"])
def test_eager_static_and_to_static_losses_are_equal_in_every_bit(level, dtype):
    def eagerly(wrap):
        with simamp.simulate():
            loss_of, optimizer, scaler = pieces(level, dtype)
            losses = []
            for _ in range(5):
                losses.append(wrap(loss_of)(paddle.to_tensor(BATCH)))
                scaled = scaler.scale(losses[-1])
                scaled.backward()
                scaler.minimize(optimizer, scaled)
                optimizer.clear_grad()
            return [loss.numpy().item() for loss in losses]

    expected = eagerly(lambda function: function)
    assert len(set(expected)) == 5
    assert eagerly(paddle.jit.to_static) == expected
    paddle.enable_static()
    loss_of, optimizer, scaler = pieces(level, dtype)
    loss = loss_of(static.data("x", [None, 1, 4, 4]))
    scaler.minimize(optimizer, scaler.scale(loss))
    executor = static.Executor()
    executor.run(static.default_startup_program())
    assert [
        executor.run(feed={"x": BATCH}, fetch_list=[loss])[0].item() for _ in range(5)
    ] == expected


def test_dynamic_dimensions():
    paddle.enable_static()
    x = static.data("x", [None, 6])
    results = [x.reshape([-1, 2, 3]).sum(1), paddle.concat([x, x]), x[:1], x + paddle.ones([5, 6])]
    assert [result.shape for result in results] == [[-1, 3], [-1, 6], [1, 6], [5, 6]]
    assert isinstance(x, static.Variable)
    executor = static.Executor()
    assert executor.run(feed={"x": np.ones((5, 6), "float32")}, fetch_list=results)[1].shape == (
        10,
        6,
    )
    with pytest.raises(ValueError, match=r"'x' should be float32 of shape \[-1, 6\]"):
        executor.run(feed={"x": np.ones((5, 6))})
    with pytest.raises(ValueError, match="Add it to `feed`"):
        executor.run()
    with pytest.raises(TypeError, match="lacks control flow"):
        bool(results[0].sum() > 0)


def old_program(**options):
    x = static.data("x", [None, 2])
    with static.amp.fp16_guard():
        hidden = static.nn.fc(x, 2, activation="relu")
    loss = static.nn.fc(hidden, 1).mean()
    test_program = static.default_main_program().clone(for_test=True)
    optimizer = static.amp.decorate(paddle.optimizer.Adam(0.1), **options)
    optimizer.minimize(loss)
    return loss, optimizer, test_program


@pytest.mark.parametrize(
    ("options", "half_matmuls", "checks"),
    [
        ({}, 2, 1),
        ({"level": "O2", "use_amp_guard": True}, 1, 2),
        ({"use_pure_fp16": True, "use_fp16_guard": False}, 2, 1),
        ({"level": "O2", "master_grad": True}, 2, 1),
        ({"dtype": "bfloat16", "init_loss_scaling": 1.0}, 0, 0),
    ],
)
def test_the_old_rewrite(options, half_matmuls, checks):
    with paddle.pir_utils.OldIrGuard():
        old_program(**options)
        (counts,) = static.amp.debugging._get_op_stats_list(static.default_main_program())
    assert counts["matmul_v2"].fp16_calls == half_matmuls
    assert (
        sum(counts.get("check_finite_and_unscale", ()))
        == sum(counts.get("update_loss_scaling", ()))
        == checks
    )


def test_an_overflow_changes_no_weight_and_the_scale_has_a_floor():
    with paddle.pir_utils.OldIrGuard():
        loss, optimizer, test_program = old_program(level="O2", init_loss_scaling=2)
        executor, scale = static.Executor(), optimizer.get_loss_scaling()
        executor.run(static.default_startup_program())
        good, bad = {"x": np.ones((1, 2), "float32")}, {"x": np.full((1, 2), np.inf, "float32")}
        with pytest.raises(ValueError, match="amp_init"):
            executor.run(feed=good)
        optimizer.amp_init(None, test_program=test_program)
        before = executor.run(test_program, good, [loss])
        assert [executor.run(feed=bad, fetch_list=[scale])[0].item() for _ in range(2)] == [1, 1]
        assert (
            executor.run(feed=good, fetch_list=[loss])
            == before
            != executor.run(test_program, good, [loss])
        )


def test_to_static_keeps_its_program():
    layer = paddle.jit.to_static(nn.Linear(2, 2))
    with paddle.amp.auto_cast():
        program = layer.forward.get_concrete_program(static.InputSpec([None, 2]))[0].main_program
    assert [op.name() for op in program.global_block().ops] == ["pd_op.cast"] * 3 + [
        "pd_op.linear_v2"
    ]


def test_master_gradients_are_listed_and_a_feed_may_go_unchecked():
    paddle.enable_static()
    with paddle.pir_utils.OldIrGuard():
        x = static.data("x", [3, 4])
        x.desc.set_need_check_feed(False)
        loss = nn.Linear(4, 2)(x).mean()
        optimizer = static.amp.decorate(paddle.optimizer.AdamW(), level="O2", master_grad=True)
        optimizer.minimize(loss)
        masters = list(optimizer._optimizer._master_grads.values())
        executor = static.Executor()
        executor.run(static.default_startup_program())
        optimizer.amp_init(paddle.CUDAPlace(0))
        fetched = executor.run(feed={"x": np.ones((2, 4), "float32")}, fetch_list=masters)
    assert [(g.dtype.name, g.shape) for g in fetched] == [("float32", (4, 2)), ("float32", (2,))]


def test_an_optimizer_inside_to_static_steps_as_in_eager_mode():
    def weights(wrap):
        with simamp.simulate("a100") as machine:
            model = paddle.nn.Linear(4, 2)
            optimizer = paddle.optimizer.Adam(0.5, parameters=model.parameters())

            def step(x):
                model(x).sum().backward()
                optimizer.step()

            wrap(step)(paddle.ones([3, 4]))
            return model.weight.tolist(), machine.key.step

    assert weights(paddle.jit.to_static) == weights(lambda step: step)


@pytest.mark.filterwarnings("ignore:When training")
def test_a_test_program_with_batch_norm_is_rewritten():
    with paddle.pir_utils.OldIrGuard():
        y = static.nn.batch_norm(static.nn.conv2d(static.data("x", [None, 1, 4, 4]), 2, 3))
        test_program = static.default_main_program().clone(for_test=True)
        optimizer = static.amp.decorate(paddle.optimizer.Adam(), level="O2")
        optimizer.minimize(y.mean())
        executor = static.Executor()
        executor.run(static.default_startup_program())
        optimizer.amp_init(executor.place, test_program=test_program)
        assert executor.run(test_program, {"x": BATCH}, [y])[0].dtype == np.float16
