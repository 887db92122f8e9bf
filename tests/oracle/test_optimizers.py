"""Optimizers, their checkpoints and their schedules against real Paddle."""

import itertools

import numpy as np
import pytest

import simamp
from simamp import paddle

pytestmark = pytest.mark.filterwarnings("ignore")
OPTIMIZERS = {
    "SGD": lambda p, w: p.optimizer.SGD(
        0.1, w, p.regularizer.L1Decay(0.1), p.nn.ClipGradByGlobalNorm(0.5)
    ),
    "Momentum": lambda p, w: p.optimizer.Momentum(
        0.1, 0.9, w, True, 0.1, p.nn.ClipGradByValue(0.2)
    ),
    "Adam": lambda p, w: p.optimizer.Adam(
        p.optimizer.lr.StepDecay(0.1, 1), parameters=w, weight_decay=0.1
    ),
    "AMSGrad": lambda p, w: p.optimizer.Adam(0.1, beta2=0.5, parameters=w, amsgrad=True),
    "AdamW": lambda p, w: p.optimizer.AdamW(
        0.1, parameters=w, weight_decay=0.3, apply_decay_param_fun=lambda name: ".w_" in name
    ),
    "groups": lambda p, w: p.optimizer.AdamW(
        0.1,
        parameters=[
            {"params": w[:1], "learning_rate": 0.5, "weight_decay": 0.2},
            {"params": w[1:], "weight_decay": 0.0},
        ],
    ),
    "RMSProp": lambda p, w: p.optimizer.RMSProp(0.1, momentum=0.5, centered=True, parameters=w),
    "Adadelta": lambda p, w: p.optimizer.Adadelta(1.0, parameters=w),
    "Adagrad": lambda p, w: p.optimizer.Adagrad(0.1, parameters=w, initial_accumulator_value=0.5),
    "Adamax": lambda p, w: p.optimizer.Adamax(0.1, parameters=w),
    "ASGD": lambda p, w: p.optimizer.ASGD(0.1, 3, w),
    "Lamb": lambda p, w: p.optimizer.Lamb(
        0.1, 0.2, parameters=w, exclude_from_weight_decay_fn=lambda x: ".b_" in x.name
    ),
    "NAdam": lambda p, w: p.optimizer.NAdam(0.1, parameters=w),
    "RAdam": lambda p, w: p.optimizer.RAdam(0.1, parameters=w),
    "Rprop": lambda p, w: p.optimizer.Rprop(0.4, (0.3, 0.5), w),
}


def stepped(p, make, steps, resume=None):
    with simamp.simulate("cpu"), p.utils.unique_name.guard():
        layer = p.nn.Linear(3, 2, p.nn.initializer.Assign(np.float32([[1, -2], [3, 0.5], [-1, 2]])))
        optimizer = make(p, layer.parameters())
        if resume:
            layer.set_state_dict(p.load(f"{resume}.pdparams"))
            optimizer.set_state_dict(p.load(f"{resume}.pdopt"))
        with p.amp.debugging.collect_operator_stats():
            for _ in range(steps):
                layer(p.ones([2, 3])).sin().sum().backward()
                optimizer.step()
                optimizer.clear_grad()
        return layer, optimizer, p.base.core.get_low_precision_op_list()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizer_agrees_with_paddle_and_exchanges_its_state(real, name, tmp_path):
    make = OPTIMIZERS[name]
    (ours, our_optimizer, our_counts), (theirs, their_optimizer, their_counts) = (
        stepped(p, make, 4) for p in (paddle, real)
    )
    np.testing.assert_allclose(ours.weight.numpy(), theirs.weight.numpy(), rtol=2e-5)
    assert our_optimizer.state_dict().keys() == their_optimizer.state_dict().keys()
    assert our_counts == their_counts
    for writer, reader in ((paddle, real), (real, paddle)):
        layer, optimizer, _ = stepped(writer, make, 2)
        writer.save(layer.state_dict(), f"{tmp_path}/state.pdparams")
        writer.save(optimizer.state_dict(), f"{tmp_path}/state.pdopt")
        resumed = stepped(reader, make, 2, tmp_path / "state")[0]
        np.testing.assert_allclose(resumed.weight.numpy(), theirs.weight.numpy(), rtol=2e-5)


GROUP_SETTINGS = {
    "SGD": {},
    "Momentum": {"momentum": 0.5, "use_nesterov": True},
    "Adam": {"beta1": 0.5, "epsilon": 0.1},
    "RMSProp": {"rho": 0.5, "momentum": 0.3},
    "Adadelta": {"rho": 0.5, "epsilon": 0.1},
}


@pytest.mark.parametrize("name", GROUP_SETTINGS)
def test_decay_of_optimizer_group_and_parameter_combine_as_in_paddle(real, name):
    def make(p, weights, overall, of_group, own):
        def decay(kind, size):
            return {"L1": p.regularizer.L1Decay(size), "number": size}.get(kind)

        weights[0].regularizer = own and getattr(p.regularizer, own)(0.7)
        if of_group != "no groups":
            first = {"params": weights[:1], "learning_rate": 0.5, **GROUP_SETTINGS[name]}
            first |= {} if of_group == "unset" else {"weight_decay": decay(of_group, 0.4)}
            weights = [first, {"params": weights[1:], "grad_clip": p.nn.ClipGradByValue(0.1)}]
        # At 0.2 a clipped bias would come back to zero, where rounding decides L1's sign.
        return getattr(p.optimizer, name)(0.1, parameters=weights, weight_decay=decay(overall, 0.3))

    kinds = [None, "L1", "number"]
    for case in itertools.product(
        kinds, [*kinds, "unset", "no groups"], [None, "L1Decay", "L2Decay"]
    ):
        ours, theirs = (
            stepped(p, lambda p, weights, case=case: make(p, weights, *case), 3)[0]
            for p in (paddle, real)
        )
        for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            np.testing.assert_allclose(mine.numpy(), other.numpy(), 1e-4, 1e-6, err_msg=str(case))


def test_bfloat16_master_weights_and_scaler_state_cross_both_ways(real, tmp_path):
    layer = paddle.nn.Linear(2, 2)
    optimizer = paddle.optimizer.AdamW(parameters=layer.parameters())
    paddle.amp.decorate(layer, optimizer, "O2", "bfloat16")
    layer(paddle.ones([1, 2], "bfloat16")).backward()
    optimizer.step()
    for state in (layer.state_dict(), optimizer.state_dict(), paddle.amp.GradScaler().state_dict()):
        paddle.save(state, f"{tmp_path}/ours")
        loaded = real.load(str(tmp_path / "ours"))
        assert "weight" not in state or loaded["weight"].dtype == real.bfloat16
        real.save(loaded, str(tmp_path / "theirs"))
        np.testing.assert_equal(
            *(paddle.load(str(tmp_path / name), return_numpy=True) for name in ("theirs", "ours"))
        )
    paddle.amp.GradScaler().load_state_dict(paddle.load(f"{tmp_path}/theirs"))


SCHEDULES = [
    lambda lr: lr.NoamDecay(16, 5),
    lambda lr: lr.PiecewiseDecay([3, 6], [0.1, 0.2, 0.3]),
    lambda lr: lr.PolynomialDecay(0.1, 7, power=0.9),
    lambda lr: lr.PolynomialDecay(0.1, 7, cycle=True),
    lambda lr: lr.LinearWarmup(lr.CosineAnnealingDecay(0.1, 8, 0.01), 4, 0.0, 0.1),
    lambda lr: lr.CosineAnnealingDecay(0.1, 6),
    lambda lr: lr.ExponentialDecay(0.1, 0.9),
    lambda lr: lr.StepDecay(0.1, 3),
    lambda lr: lr.MultiStepDecay(0.1, [2, 9]),
    lambda lr: lr.LambdaDecay(0.1, lambda epoch: 1 / (epoch + 1)),
    lambda lr: lr.OneCycleLR(0.1, 30),
    lambda lr: lr.OneCycleLR(0.1, 30, anneal_strategy="linear", three_phase=True),
    *(
        lambda lr, mode=mode: lr.CyclicLR(0.01, 0.1, 3, 5, mode, 0.9)
        for mode in ("triangular", "triangular2", "exp_range")
    ),
    lambda lr: lr.ReduceOnPlateau(0.1, patience=1, cooldown=2),
]


@pytest.mark.parametrize("make", SCHEDULES)
def test_schedule_agrees_with_paddle(real, make):
    ours, theirs = make(paddle.optimizer.lr), make(real.optimizer.lr)
    for step in range(25):
        assert ours() == pytest.approx(theirs(), rel=1e-9, abs=1e-15), step
        for schedule in (ours, theirs):
            schedule.step(*[abs(step - 4.0)] * hasattr(schedule, "patience"))
    assert ours.state_dict().keys() == theirs.state_dict().keys()
