"""The tape against real Paddle: chosen programs, random ones, and a gradient penalty."""

import re
from pathlib import Path

import numpy as np

import simamp
from simamp import paddle
from simamp.arithmetic.random import Stream
from tests import differential
from tests.differential.outcomes import apart, difference, simulated
from tests.differential.programs import program

SETTING = """
x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
m = paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]], stop_gradient=False)
def layer(*pair):
    methods = dict(zip(("forward", "backward"), map(staticmethod, pair)))
    return type("Layer", (paddle.autograd.PyLayer,), methods)
def flat(*items):
    return [y for x in items for y in (flat(*x) if isinstance(x, list | tuple) else [x])]
"""


def disagreements(real, programs):
    pairs = [pair for pair in zip(programs, apart(real, programs), strict=True) if pair[1]]
    assert len(pairs) > 0.95 * len(programs)
    found = {"\n".join(lines): difference(theirs, simulated(lines)) for lines, theirs in pairs}
    return {text: what for text, what in found.items() if what}


def test_chosen_programs_agree(real):
    """The file has one on each line, which may go on in indented ones."""
    text = Path(differential.__file__).with_name("cases.txt").read_text()
    assert not disagreements(real, [[SETTING, x] for x in re.sub(r"\n +", " ", text).splitlines()])


def test_random_programs_agree(real):
    assert not disagreements(real, [program(seed) for seed in range(200)])


def critic_after_a_penalized_step(p):
    nn = p.nn
    critic = nn.Sequential(
        nn.Conv2D(2, 3, 2, padding=2),
        nn.BatchNorm2D(3),
        nn.LeakyReLU(0.2),
        nn.Conv2D(3, 4, 3, padding=1),
        nn.InstanceNorm2D(4),
        nn.ReLU(),
        nn.AvgPool2D(2),
        nn.Linear(3, 5),
        nn.Tanh(),
        nn.Linear(5, 1),
    )
    weights = [w for w in critic.parameters() if not w.stop_gradient]
    for index, weight in enumerate(weights):
        weight.set_value(Stream(1, index).uniform(tuple(weight.shape)) - np.float32(0.5))
    true, fake = (p.to_tensor(Stream(2, index).normal((4, 2, 3, 3))) for index in range(2))
    mixed = 0.3 * true + 0.7 * fake
    mixed.stop_gradient = False
    (slope,) = p.grad(critic(mixed), mixed, create_graph=True)
    penalty = (((slope * slope).sum([1, 2, 3]).sqrt() - 1) ** 2).mean()
    (critic(fake).mean() - critic(true).mean() + 10 * penalty).backward()
    p.optimizer.SGD(0.1, weights).step()
    return [x.numpy() for x in (penalty, *weights, *(w.grad for w in weights))]


def test_a_wgan_gp_step_agrees(real):
    with simamp.simulate("cpu"):
        found = critic_after_a_penalized_step(paddle)
    for ours, theirs in zip(found, critic_after_a_penalized_step(real), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-5)
