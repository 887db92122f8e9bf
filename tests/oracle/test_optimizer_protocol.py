"""What subclasses use of optimizers, clips and schedules, against real Paddle."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.engine.events import OpEvent
from tests.oracle.test_optimizers import SCHEDULES, stepped

pytestmark = pytest.mark.filterwarnings("ignore")
BUILT_IN = ["SGD", "Momentum", "Adam", "AdamW", "RMSProp", "Adadelta"]


def plain(value):
    """What the two Paddles can be compared by."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, bool | int | float | str | set | None):
        return value
    if hasattr(value, "stop_gradient"):
        return value.name, list(value.shape), str(value.dtype)
    return (
        "function" if hasattr(value, "__name__") else getattr(value, "name", type(value).__name__)
    )


def assert_same_attributes(ours, theirs, but=()):
    expected = {name: plain(value) for name, value in vars(theirs).items() if name not in but}
    assert {name: plain(getattr(ours, name)) for name in expected} == expected


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("name", BUILT_IN)
def test_an_optimizer_has_paddles_attributes(real, name, grouped):
    def make(p, weights):
        groups = [{"params": weights[:1], "weight_decay": 0.3}, {"params": weights[1:]}]
        return getattr(p.optimizer, name)(
            0.1,
            parameters=groups if grouped else weights,
            weight_decay=0.2,
            grad_clip=p.nn.ClipGradByGlobalNorm(1),
        )

    ours, theirs = (stepped(p, make, 1)[1] for p in (paddle, real))
    # Merged updates' lists, a map keyed by program, and what is borrowed on demand.
    others = {"_param_dict", "_learning_rate_map", "helper"}
    if name == "SGD":  # Paddle's notes only the parameters that have a master weight.
        others |= {"_already_create_accumulator"}
    if grouped and name == "Momentum":  # Paddle writes into the caller's groups.
        others |= {"_parameter_list", "_param_groups"}
    assert_same_attributes(ours, theirs, but=others)
    assert_same_attributes(ours._grad_clip, theirs._grad_clip)
    assert str(ours._grad_clip) == str(theirs._grad_clip)
    assert float(ours._global_learning_rate()) == float(theirs._global_learning_rate())


@pytest.mark.parametrize("make", SCHEDULES)
def test_a_schedule_has_paddles_attributes(real, make):
    ours, theirs = make(paddle.optimizer.lr), make(real.optimizer.lr)
    assert ours.last_lr == pytest.approx(theirs.last_lr)
    one_cycles_tables = ["_step_config", "_steps_size", "_lr_config"]
    assert_same_attributes(ours, theirs, but=["last_lr", *one_cycles_tables])
    assert [base.__name__ for base in type(ours).__mro__] == [
        base.__name__ for base in type(theirs).__mro__
    ]


def written_from_scratch(p, weights):
    class Averaging(p.optimizer.Optimizer):
        def _update_param_group(self, parameters):
            self._share = parameters.get("share", 0.5)
            return parameters["params"]

        def _create_accumulators(self, block, parameters):
            for weight in self._update_param_group(parameters):
                self._add_accumulator("average", weight)
                self._add_accumulator("damping", weight, fill_value=1.0, shape=[1])

        def _append_optimize_op(self, block, param_and_grad):
            weight, gradient = pair = self._update_param_group(param_and_grad)
            average = self._get_accumulator("average", weight)
            average.add_((gradient - average) * self._share)
            rate = self._create_param_lr(pair) * self._get_accumulator("damping", weight)
            weight.subtract_(average * rate)

        def _finish_update(self, block, parameters_and_grads):
            for weight, _ in parameters_and_grads["params"]:
                self._get_accumulator("damping", weight).scale_(0.5)

    groups = [{"params": weights[:1], "share": 0.9, "learning_rate": 2.0}, {"params": weights[1:]}]
    return Averaging(0.1, groups, 0.1, p.nn.ClipGradByValue(0.5), name="mine")


def adamw_with_overrides(p, weights):
    class Layerwise(p.optimizer.AdamW):
        def _add_moments_pows(self, p):
            self._add_accumulator(self._moment1_acc_str, p, fill_value=0.25)
            self._add_accumulator(self._moment2_acc_str, p, fill_value=0.5)
            for name in (self._beta1_pow_acc_str, self._beta2_pow_acc_str):
                self._add_accumulator(name, p, fill_value=0.5, shape=[1], device="cpu")

        def _create_param_lr(self, param_and_grad):
            return self._global_learning_rate() * param_and_grad[0].ndim

        def _append_optimize_op(self, block, param_and_grad):
            self._beta1, self._weight_decay = self._beta1 * 0.9, self._weight_decay + 0.1
            super()._append_optimize_op(block, param_and_grad)

    return Layerwise(0.1, parameters=weights)


def momentum_with_overrides(p, weights):
    class Centred(p.optimizer.Momentum):
        def _apply_optimize(self, loss, startup_program, params_grads, param_group_idx=0):
            centred = [(weight, grad - grad.mean()) for weight, grad in params_grads]
            return super()._apply_optimize(loss, startup_program, centred, param_group_idx)

        def _create_optimization_pass(self, parameters_and_grads, param_group_idx=0):
            self._momentum -= 0.2
            return super()._create_optimization_pass(parameters_and_grads, param_group_idx)

    return Centred(0.1, parameters=weights, weight_decay=0.1)


def own_clip_decay_and_schedule(p, weights):
    class EachByNorm(p.nn.clip.ClipGradBase):
        def _dygraph_clip(self, params_grads):
            return [(w, g / p.nn.clip._squared_l2_norm(g).sqrt()) for w, g in params_grads]

    class Cubic(p.regularizer.WeightDecayRegularizer):
        def __call__(self, param, grad, block):
            return param * param * param * 0.1

    class Halving(p.optimizer.lr.LRScheduler):
        def get_lr(self):
            return self.last_lr / 2

        def _get_closed_form_lr(self):
            return self.base_lr / 2**self.last_epoch

    schedule = Halving(0.8)
    schedule.step(4)
    return p.optimizer.SGD(schedule, weights, Cubic(), EachByNorm())


@pytest.mark.parametrize(
    "make",
    [
        written_from_scratch,
        adamw_with_overrides,
        momentum_with_overrides,
        own_clip_decay_and_schedule,
    ],
)
def test_a_users_subclass_trains_as_on_paddle(real, make):
    (ours, our_optimizer, _), (theirs, their_optimizer, _) = (
        stepped(p, make, 3) for p in (paddle, real)
    )
    for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        np.testing.assert_allclose(mine.numpy(), other.numpy(), 2e-5, 1e-7)
    assert plain(our_optimizer.state_dict()) == plain(their_optimizer.state_dict())


def test_a_subclasss_ops_are_keyed_by_step_phase_and_parameter():
    events = []
    with simamp.simulate("a100") as machine, machine.listening(events.append):
        weights = paddle.nn.Linear(1, 1).parameters()
        optimizer = written_from_scratch(paddle, weights)
        for _ in range(2):
            sum(weight.sum() for weight in weights).backward()
            optimizer.step()
    ops = [e for e in events if isinstance(e, OpEvent) and e.key.phase == "optimizer"]
    names = [weight.name for weight in weights]
    fills = [e.key.layer for e in ops if e.op.label == "full_"]
    assert fills == ["", names[0], names[0], names[1], names[1]]
    updates = [(e.key.step, e.key.layer) for e in ops if "sub" in e.op.label]
    assert sorted(set(updates)) == sorted((step, name) for step in (0, 1) for name in names)
