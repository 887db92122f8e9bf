"""What one run shows. The expected figures are worked out by hand."""

import importlib
import inspect

import numpy as np
import pytest

import simamp
from simamp import paddle

nn, F = paddle.nn, paddle.nn.functional


def linear(weight, inputs=1, outputs=1):
    return nn.Linear(inputs, outputs, nn.initializer.Constant(weight), bias_attr=False)


def train(model, loss_of, *, steps=2, scale=1024.0, level="O1", clears=True, **decoration):
    optimizer = paddle.optimizer.SGD(decoration.pop("rate", 1e-3), parameters=model.parameters())
    scaler = paddle.amp.GradScaler(init_loss_scaling=scale)
    paddle.amp.decorate(model, optimizer, level, **decoration)
    for _ in range(steps):
        with paddle.amp.auto_cast(level=level):
            loss = loss_of(model)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        if clears:
            optimizer.clear_grad()


def total(factor=1.0, x=1.0):
    return lambda model: model(paddle.full([1, 1], x)).astype("float32").sum() * factor


def summed_up(seen):
    return [(f.kind, f.cause, f.op) for f in seen.findings]


def test_a_forward_overflow_is_measured_against_the_limit(examined):
    def program():
        with paddle.amp.auto_cast():
            nn.Sequential(linear(2), linear(300), linear(1))(paddle.to_tensor([[150.0], [-1.0]]))

    (found,) = examined(program).findings
    assert (found.cause, found.op, found.layer) == ("forward", "matmul_v2", "Sequential.1")
    assert (found.magnitude, found.limit) == (90000, 65504)
    assert [operand.range for operand in found.operands] == [(-2, 300), (300, 300)]
    assert found.line == f"{__file__}:{inspect.getsourcelines(program)[1] + 2}"


def test_an_overflow_counts_even_if_a_later_op_hides_it(examined):
    seen = examined(lambda: paddle.rsqrt(paddle.full([1], 300, "float16") ** 2))
    assert summed_up(seen) == [("overflow", "forward", "pow")]


def test_a_partial_sum_is_told_from_the_total(examined):
    def program():
        weight = paddle.concat([paddle.full([384, 100], x, "float16") for x in (32, -32)])
        F.linear(paddle.full([32, 768], 32, "float16"), weight, paddle.ones([100], "float16"))

    (found,) = examined(program, "h100").findings
    assert (found.cause, found.magnitude) == ("partial-sum", 1)
    assert not examined(program, "a100").findings


@pytest.mark.parametrize("hidden", [-1e9, -np.inf])
def test_a_mask_is_no_finding_until_it_hides_a_whole_row(examined, hidden):
    def attend(row):
        mask = paddle.to_tensor([row]).astype("float16")
        return lambda model: F.softmax(model(paddle.ones([1, 1])) + mask)[0, 0].astype("float32")

    assert not examined(lambda: train(linear(1, 1, 2), attend([0.0, hidden]))).findings
    (found,) = examined(lambda: train(linear(1, 1, 2), attend([hidden, hidden]))).findings
    assert (found.op, found.cause) == ("cast", "forward" if hidden == -1e9 else "input")


@pytest.mark.parametrize("hidden", [-65504, -1e9, -np.inf])
def test_a_mask_that_is_recomputed_is_no_finding_and_takes_no_headroom(examined, hidden):
    def attend(x):
        return F.softmax(x + paddle.to_tensor([[0.0, hidden]]).astype("float16"))

    def loss_of(model):
        return recompute(attend, model(paddle.ones([1, 1])))[0, 0].astype("float32")

    recompute = importlib.import_module("simamp.paddle.distributed.fleet.utils").recompute
    seen = examined(lambda: train(linear(1, 1, 2), loss_of))
    assert not seen.findings
    assert seen.headroom.by_layer([])[""].values_up == 15


def test_a_mask_is_not_blamed_for_an_overflow_beside_it(examined):
    def loss_of(model):
        mask = paddle.to_tensor([[0, 0, -1e9]]).astype("float16")
        return F.softmax(model(paddle.ones([1, 1])) + mask)[0, 0].astype("float32") * 1000

    seen = examined(lambda: train(linear(1, 1, 3), loss_of, steps=6))
    assert seen.skipped
    assert not seen.findings


def test_an_infinity_that_the_program_deals_with_is_no_finding(examined):
    def program():
        logs = paddle.log(paddle.to_tensor([0.0, 1.0]))
        paddle.where(paddle.isinf(logs), paddle.zeros_like(logs), logs).sum()
        1 / (1 + paddle.exp(paddle.full([1], 100.0)))

    assert not examined(program).findings


def test_constants_that_are_only_compared_with_are_no_finding(examined):
    assert not examined(lambda: paddle.nan_to_num(paddle.to_tensor([np.nan, 1.0]))).findings
    assert not examined(lambda: paddle.full([1], np.inf) > paddle.ones([1])).findings


def test_an_overflow_to_minus_infinity_is_not_taken_for_a_mask(examined):
    seen = examined(lambda: train(nn.Sequential(linear(-1e5), nn.ReLU()), total()))
    assert summed_up(seen) == [("overflow", "forward", "cast")]
    seen = examined(lambda: (paddle.to_tensor([-6e4, 1], "float16") * 2).sum())
    assert summed_up(seen) == [("overflow", "forward", "scale")]


def test_an_undefined_gradient_counts_only_if_it_gets_through(examined):
    def root(model):
        return total()(model).sqrt()

    assert not examined(lambda: train(nn.Sequential(linear(-1), nn.ReLU()), root)).findings
    batches = iter([1.0, 0.0, 1.0])  # No scale would have saved the second.
    seen = examined(lambda: train(linear(1), lambda m: total(x=next(batches))(m).sqrt(), steps=3))
    assert summed_up(seen) == [("overflow", "undefined", "sqrt_grad")]


def test_a_collapse_is_seen_between_another_optimizers_good_steps(examined):
    def program():
        scaler = paddle.amp.GradScaler(init_loss_scaling=1)
        for factor in (1e7, 1) * 4:
            model = linear(1)
            with paddle.amp.auto_cast():
                scaler.scale(total(factor)(model)).backward()
            scaler.step(paddle.optimizer.SGD(0.1, parameters=model.parameters()))
            scaler.update()

    assert summed_up(examined(program)) == [("overflow", "backward", "cast")]


def test_a_scale_that_settles_is_no_finding(examined):
    seen = examined(lambda: train(linear(1), total(2), steps=4, scale=65536))
    assert (seen.skipped, seen.findings) == ([0, 1], [])


def test_a_scale_that_collapses_is_one_and_names_the_forward_line(examined):
    def loss_of(model):
        return total(300, x=300)(model)

    seen = examined(lambda: train(linear(1), loss_of, steps=6, scale=8))
    (found,) = seen.findings
    assert (found.cause, found.op, found.magnitude) == ("backward", "matmul_v2_grad", 90000)
    assert not seen.may_be_settling
    assert found.line == f"{__file__}:{inspect.getsourcelines(total)[1] + 1}"


def test_underflow_is_a_share_of_the_gradients_size(examined):
    def program():
        # One element survives. The others each fall short of half the least float16.
        sizes = paddle.to_tensor([[2.0**-24] + [2.0**-26] * 4])
        train(linear(1, 1, 5), lambda model: (model(paddle.ones([1, 1])) * sizes).sum(), scale=1)

    (found,) = examined(program).findings
    assert (found.kind, found.cause, list(found.shares.values())) == (
        "underflow",
        "backward",
        [0.5],
    )


def test_gradients_that_vanish_as_they_are_unscaled(examined):
    (found,) = examined(lambda: train(linear(1), total(2.0**-26), level="O2")).findings
    assert (found.cause, found.shares) == ("unscaling", {"Linear": 1})
    assert not examined(
        lambda: train(linear(1), total(2.0**-26), level="O2", master_grad=True)
    ).findings


@pytest.mark.parametrize(
    ("masters", "rate", "lost"), [(0, 1e-4, 1), (0, 0.25, 0), (1, 1e-4, 0), (1, 1e-9, 0)]
)
@pytest.mark.filterwarnings("ignore:Accumulating")
def test_updates_that_round_away(examined, masters, rate, lost):
    options = {"level": "O2", "master_weight": bool(masters), "rate": rate}
    seen = examined(lambda: train(linear(1), total(), **options))
    assert [(f.cause, f.shares) for f in seen.findings] == [("updates", {"Linear": 1})] * lost


def test_all_missing_kernels_are_found_in_one_run(examined):
    def program():
        x = paddle.full([2], 0.5, "float16").requires_grad_()
        y = F.hardsigmoid(x.exp()).max()
        y.backward()
        assert x.grad.numpy().sum() == pytest.approx(2 * np.exp(0.5) / 6, rel=2e-3)

    found = examined(program, "xpu2").findings
    assert {(f.op, f.evidence) for f in found if f.cause == "not-found"} == {
        (f"{op}_grad", "published") for op in ("exp", "hard_sigmoid", "reduce_max")
    }
    with simamp.simulate("xpu2"), pytest.raises(RuntimeError, match="NotFound"):
        program()


def test_a_fallback_to_the_cpu(examined):
    seen = examined(lambda: paddle.ones([2]).erf(), "xpu1")
    assert summed_up(seen) == [("missing-kernel", "cpu-fallback", "erf")]


@pytest.mark.parametrize(
    ("entry", "meant"),
    [("matmul", ["matmul_v2"]), ("add", ["elementwise_add"]), ("softmx", ["softmax"]), ("erf", [])],
)
def test_a_list_entry_that_names_no_op(examined, entry, meant):
    def program():
        with paddle.amp.auto_cast(custom_black_list=[entry]):
            x = paddle.ones([2, 2])
            F.softmax(x @ x + x)

    (found,) = examined(program).findings
    assert (found.kind, found.op, found.suspects) == ("unused-list-entry", entry, meant)


@pytest.mark.parametrize(
    ("entries", "folder", "count"),
    [
        (["matmul", "matmul_v2"], "mine", 0),
        (["erf"], "site-packages", 0),
        (["erf"], "mine", 1),
        (["matmul", "no_such_op"], "site-packages", 2),
    ],
)
def test_spare_entries_are_no_findings(examined, entries, folder, count):
    text = f"with paddle.amp.auto_cast(custom_black_list={entries}): paddle.eye(2) @ paddle.eye(2)"
    code = compile(text, f"/{folder}/trainer.py", "exec")
    assert len(examined(lambda: exec(code, {"paddle": paddle})).findings) == count


def test_a_fused_linear_is_offered_for_matmul(examined):
    def program():
        with paddle.amp.auto_cast(custom_black_list=["matmul_v2"]):
            nn.Linear(2, 2)(paddle.ones([2, 2]))

    assert [f.suspects for f in examined(program).findings] == [["linear_v2"]]


@pytest.mark.filterwarnings("ignore:.*amp.*")
@pytest.mark.parametrize(("device", "is_off"), [("v100", True), ("cpu", True), ("a100", False)])
def test_amp_that_the_device_turns_off(examined, device, is_off):
    def program():
        with paddle.amp.auto_cast(dtype="bfloat16"):
            linear(1)(paddle.ones([1, 1]))

    assert summed_up(examined(program, device)) == [("amp-off", "bfloat16", "")] * is_off


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_gradients_that_are_never_cleared(examined, level):
    (found,) = examined(lambda: train(linear(1), total(), clears=False, level=level)).findings
    assert (found.kind, found.step) == ("uncleared-gradients", 1)


def test_clipping_does_not_hide_uncleared_gradients(examined):
    def program():
        model = linear(1)
        optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
        for _ in range(2):
            total()(model).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()

    assert [f.kind for f in examined(program).findings] == ["uncleared-gradients"]


def test_only_the_layer_that_loses_a_gradient_is_named(examined):
    seen = examined(
        lambda: train(nn.Sequential(linear(1), linear(2.0**-14)), total(2.0**-14), scale=1)
    )
    assert [f.shares for f in seen.findings] == [{"Sequential.1": 1}]


def test_accumulating_and_clearing_late_are_no_findings(examined):
    def program():
        model = linear(1)
        optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
        for _ in range(3):
            optimizer.clear_grad()
            total()(model).backward()
            total()(model).backward()
            optimizer.step()
            total()(model).backward()  # As a generator's loss does to a discriminator.

    assert not examined(program).findings


def test_headroom_counts_an_op_that_is_its_own_gradient(examined):
    seen = examined(lambda: (paddle.ones([1], "float16").requires_grad_() * 1024).backward())
    assert seen.headroom.by_layer([])[""].gradients_up == 5


def test_headroom_counts_binades(examined):
    seen = examined(lambda: train(linear(8), total(x=4), steps=1))
    # Values up to 32, and gradients from 1024 to 4096, in a format that spans 2^-24 to 2^16.
    assert seen.headroom.by_layer([])["Linear"].counts == (10, 3, 36)
    assert seen.headroom.by_layer([])[""].counts == (None, 5, 34)


@pytest.mark.parametrize(
    ("call", "count"),
    [
        (lambda o: paddle.matmul(o([5, 3, 2]), o([3, 4]), transpose_x=True), 5 * 2 * 3 * 4),
        (lambda o: F.linear(o([2, 3]), o([3, 4]), o([4])), 2 * 3 * 4),
        (lambda o: F.conv2d(o([1, 4, 5, 5]), o([6, 2, 3, 3]), groups=2), 6 * 9 * 18),
        (lambda o: F.conv2d_transpose(o([1, 4, 5, 5]), o([4, 2, 3, 3])), 100 * 18),
        (
            lambda o: paddle.vision.ops.deform_conv2d(
                o([1, 4, 5, 5]), o([1, 18, 3, 3]), o([6, 4, 3, 3])
            ),
            6 * 9 * 36,
        ),
        (lambda o: F.scaled_dot_product_attention(*[o([1, 4, 2, 8])] * 3), 2 * 2 * 4 * 4 * 8),
    ],
)
def test_multiplications_are_counted(examined, call, count):
    seen = examined(lambda: call(lambda shape: paddle.ones(shape, "float16")))
    assert seen.multiplications == (count, count)
