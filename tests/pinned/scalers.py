"""The loss scale after each step, where `.` is a finite step and `x` one that overflows.

A scale is followed by `!` if the step left the weights as they were. The digest ends the cell.
"""

from contextlib import contextmanager

import numpy as np

from simamp import paddle
from tests.pinned.digests import digest

KEYS, COLUMNS = ["calls", "settings", "steps"], ["a100@1", "xpu2@1"]
SETTINGS = {
    "up 2, down 2": (8.0, 2, 2, 2.0, 0.5),
    "up 3, down 1": (100.0, 3, 1, 1.5, 0.8),
    "near the floor": (2.0, 9, 1, 2.0, 0.25),
    "near the ceiling": (2.0**126, 1, 9, 2.0, 0.5),
}
STEPS = {
    "up 2, down 2": "x.x.xx..x...",
    "up 3, down 1": "..x....xx.",
    "near the floor": "xxx.",
    "near the ceiling": "....",
}
NAMES = (
    "init_loss_scaling", "incr_every_n_steps", "decr_every_n_nan_or_inf", "incr_ratio", "decr_ratio"
)  # fmt: skip


def batch(step):
    return np.float32([[0.3, np.inf if step == "x" else -0.7, 0.1]])


def by_step(scaler, optimizer):
    scaler.step(optimizer)
    scaler.update()


def by_minimize(scaler, optimizer):
    scaler.minimize(optimizer, None)


def by_unscaling_first(scaler, optimizer):
    scaler.unscale_(optimizer)
    by_step(scaler, optimizer)


def through_a_state_dict(scaler, optimizer):
    by_step(scaler, optimizer)
    resumed = paddle.amp.GradScaler()
    resumed.load_state_dict(scaler.state_dict())
    return resumed


def eager(finish, **fixed):
    def run(settings, steps):
        model = paddle.nn.Linear(3, 2)
        optimizer = paddle.optimizer.SGD(0.1, model.parameters())
        scaler = paddle.amp.GradScaler(**settings, **fixed)
        for step in steps:
            before = model.weight.numpy().tobytes()
            with paddle.amp.auto_cast(custom_black_list=["matmul_v2", "linear_v2"]):
                loss = model(paddle.to_tensor(batch(step))).mean()
            scaler.scale(loss).backward()
            scaler = finish(scaler, optimizer) or scaler
            optimizer.clear_grad()
            yield scaler.get_scale(), model.weight.numpy().tobytes() == before

    return run


@contextmanager
def programs(guard):
    with guard():
        main, startup = paddle.static.Program(), paddle.static.Program()
        with paddle.static.program_guard(main, startup):
            yield main, startup


def static_steps(main, startup, weight, scale, steps):
    executor = paddle.static.Executor()
    executor.run(startup)
    scope = paddle.static.global_scope()

    def read(variable):
        return np.array(scope.find_var(variable.name).get_tensor())

    for step in steps:
        before = read(weight).tobytes()
        executor.run(main, feed={"x": batch(step)})
        yield read(scale).item(), read(weight).tobytes() == before


def by_static_decorate(settings, steps):
    with programs(paddle.pir_utils.OldIrGuard) as (main, startup):
        model = paddle.nn.Linear(3, 2)
        loss = model(paddle.static.data("x", [1, 3])).mean()
        lists = paddle.static.amp.CustomOpLists(custom_black_list=["matmul_v2", "elementwise_add"])
        optimizer = paddle.static.amp.decorate(paddle.optimizer.SGD(0.1), lists, **settings)
        optimizer.minimize(loss)
        yield from static_steps(main, startup, model.weight, optimizer.get_loss_scaling(), steps)


def by_static_scaler(settings, steps):
    with programs(paddle.pir_utils.IrGuard) as (main, startup):
        model = paddle.nn.Linear(3, 2)
        optimizer = paddle.optimizer.SGD(0.1, model.parameters())
        model, optimizer = paddle.amp.decorate(model, optimizer, level="O1")
        scaler = paddle.amp.GradScaler(**settings)
        with paddle.amp.auto_cast(custom_black_list=["matmul_v2", "linear_v2"]):
            loss = model(paddle.static.data("x", [1, 3])).mean()
        scaler.minimize(optimizer, scaler.scale(loss))
        yield from static_steps(main, startup, model.weight, optimizer.get_loss_scaling(), steps)


CALLS = {
    "step, update": eager(by_step),
    "minimize": eager(by_minimize),
    "unscale_, step, update": eager(by_unscaling_first),
    "state_dict": eager(through_a_state_dict),
    "fixed scale": eager(by_step, use_dynamic_loss_scaling=False),
    "static decorate": by_static_decorate,
    "static GradScaler": by_static_scaler,
}


def history(device, calls, settings, steps):
    found = []
    events = digest(device, lambda: found.extend(calls(settings, steps)))
    return " ".join([*(f"{scale:g}{'!' * skipped}" for scale, skipped in found), events])


def rows():
    for name, calls in CALLS.items():
        for kind, values in SETTINGS.items():
            settings = dict(zip(NAMES, values, strict=True))
            yield (name, kind, STEPS[kind]), history, calls, settings, STEPS[kind]
