"""Paddle's own optimizers, clips and schedules, in place of ours and on top of ours."""

import json
from pathlib import Path

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.oracle import optimizer_cases
from tests.oracle.test_optimizers import stepped
from tests.support import EXAMPLES, ROOT, run_simamp

pytestmark = pytest.mark.filterwarnings("ignore")


def test_every_optimizer_records_the_same_as_paddles_own(wheel, tmp_path):
    def recordings(home, *options):
        result = run_simamp("run", optimizer_cases.__file__, *options, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        file, recorded = json.loads((tmp_path / "recordings.json").read_text())
        assert Path(file).is_relative_to(home)
        return recorded

    ours = recordings(Path(simamp.__file__).parent)
    theirs = recordings(wheel.resolve(), "--prefer-source", "paddle.optimizer")
    for case in optimizer_cases.REORDERED:
        assert sorted(ours.pop(case)) == sorted(theirs.pop(case)), case
    assert len(ours) == 54
    for case, lines in ours.items():
        assert lines == theirs[case], case


def test_examples_replay_on_paddles_optimizers_and_amp(wheel):
    scripts = [EXAMPLES / f"{name}.py" for name in ("overflow_recovery", "sharded_o2_float16")]
    options = ["--device", "a100", "--prefer-source", "paddle.optimizer,paddle.amp"]
    result = run_simamp("check", *options, *scripts, cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr


def with_a_helper(p, weights):
    class Counting(p.optimizer.SGD):
        def _finish_update(self, block, parameters_and_grads):
            count = self.helper.create_global_variable(name="n", shape=[1], dtype="float32")
            self.helper.set_variable_initializer(count, p.nn.initializer.Constant(0.5))
            for weight, _ in parameters_and_grads:
                weight.add_(count)

    return Counting(0.1, weights)


BORROWED = {
    "ClipGradByNorm": lambda p, w: p.optimizer.Momentum(
        0.1, parameters=w, grad_clip=p.nn.ClipGradByNorm(0.3)
    ),
    "LinearLR": lambda p, w: p.optimizer.SGD(p.optimizer.lr.LinearLR(0.1, 4, last_epoch=1), w),
    "helper": with_a_helper,
}


@pytest.mark.parametrize("name", BORROWED)
def test_what_is_borrowed_builds_on_our_classes(real, name):
    ours, theirs = (stepped(p, BORROWED[name], 4)[0] for p in (paddle, real))
    np.testing.assert_allclose(ours.weight.numpy(), theirs.weight.numpy(), rtol=2e-5)


def test_lbfgs_agrees_with_paddle_and_counts_each_step_once(real):
    def fitted(p):
        weight = p.create_parameter([2], "float32", None, None, False, p.nn.initializer.Constant(1))
        optimizer = p.optimizer.LBFGS(0.5, max_iter=3, parameters=[weight])

        def closure():
            optimizer.clear_grad()
            loss = (weight * p.to_tensor([1.0, 3.0]) - 2).square().sum()
            loss.backward()
            return loss

        optimizer.step(closure)
        return weight.numpy()

    with simamp.simulate("cpu") as machine:
        np.testing.assert_allclose(fitted(paddle), fitted(real), rtol=1e-5)
    assert machine.key.step == 1


@pytest.mark.parametrize("name", ["Adagrad", "Adamax", "Lamb", "NAdam", "RAdam", "Rprop"])
def test_a_borrowed_optimizer_makes_paddles_state(real, name):
    def make(p, weights):
        optimizers.append(getattr(p.optimizer, name)(0.01, parameters=weights))
        return optimizers[-1]

    optimizers = []
    stepped(real, make, 1)
    stepped(paddle, make, 1)
    theirs, ours = (optimizer.state_dict() for optimizer in optimizers)
    assert {key: x.shape for key, x in ours.items()} == {key: x.shape for key, x in theirs.items()}
