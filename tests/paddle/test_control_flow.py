from contextlib import nullcontext

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.paddle import nn, static
from simamp.paddle.static.amp import bf16

BATCH = np.float32([[1.1, -0.3], [0.7, 2.9]])


def repeated(layer, x, is_unrolled):
    if is_unrolled:
        return layer(layer(x).astype("float32")).astype("float32")
    body = lambda i, v: [i + 1, static.nn.cond(i < 5, lambda: layer(v), lambda: v)]  # noqa: E731
    return static.nn.while_loop(lambda i, v: i < 2, body, [paddle.zeros([1], "int64"), x])[1]


def losses(loss, prepare=lambda: None):
    executor = static.Executor()
    executor.run(static.default_startup_program())
    prepare()
    return [executor.run(feed={"x": BATCH}, fetch_list=[loss])[0].item() for _ in range(3)]


@pytest.mark.parametrize("is_old", [False, True])
def test_a_loop_trains_under_amp_as_its_unrolled_form_does(is_old):
    def trained(is_unrolled):
        guard = paddle.pir_utils.OldIrGuard if is_old else paddle.pir_utils.IrGuard
        with simamp.simulate("a100"), guard():
            layer, optimizer = nn.Linear(2, 2, bias_attr=False), paddle.optimizer.SGD(0.1)
            with nullcontext() if is_old else paddle.amp.auto_cast():
                loss = repeated(layer, static.data("x", [None, 2]), is_unrolled).square().mean()
            if is_old:
                optimizer = static.amp.decorate(optimizer, init_loss_scaling=8.0)
            optimizer.minimize(loss)
            tables = static.amp.debugging._get_op_stats_list(static.default_main_program())
            product = "matmul_v2" if is_old else "pd_op.matmul"
            return losses(loss), [table[product].fp16_calls for table in tables if product in table]

    (looped, counts), (unrolled, _) = trained(False), trained(True)
    assert counts == [1]
    assert len(set(looped)) == 3
    # Unrolled in the old IR, both uses share one cast of the weight, and add up in float16.
    assert looped == (pytest.approx(unrolled, abs=1e-3) if is_old else unrolled)


def test_the_old_ir_lists_every_block(capsys):
    with paddle.pir_utils.OldIrGuard():
        repeated(nn.Linear(2, 2), static.data("x", [1, 2]), False)
        assert static.default_main_program().num_blocks == 4
        static.amp.debugging.collect_operator_stats(print_subblocks=True)
    assert capsys.readouterr().out.count("op list of block") == 4


def test_results_must_agree_between_the_ways_through():
    paddle.enable_static()
    x = static.data("x", [2])
    assert static.nn.cond(x[0] > 0, lambda: {"a": x}, lambda: {"a": x[:1]})["a"].shape == [-1]
    with pytest.raises(ValueError, match="Incompatible return values"):
        static.nn.cond(x[0] > 0, lambda: (x, x), lambda: x)
    with pytest.raises(ValueError, match=r"float32 of shape \[2\] one way, and int32"):
        static.nn.while_loop(lambda v: v[0] > 0, lambda v: v.astype("int32"), [x])
    with pytest.raises(TypeError, match="one element"):
        static.nn.cond(x > 0)


@pytest.mark.filterwarnings("ignore:Accumulating")
@pytest.mark.parametrize("with_startup", [False, True])
@pytest.mark.parametrize("is_pure", [False, True])
def test_the_bfloat16_decorator_trains_on_the_cpu(is_pure, with_startup):
    with simamp.simulate("cpu"), paddle.pir_utils.OldIrGuard():
        layer, x = nn.Linear(2, 2), static.data("x", [None, 2]) * 1
        with bf16.bf16_guard():
            y = layer(x)
        loss = (y * y).mean()
        optimizer = bf16.decorate_bf16(paddle.optimizer.SGD(0.1), use_pure_bf16=is_pure)
        optimizer.minimize(loss, static.default_startup_program() if with_startup else None)
        first, second, third = losses(loss, lambda: optimizer.amp_init("cpu"))
        (product,) = (op for op in static.default_main_program().ops if op.type == "matmul_v2")
        assert product.result(0).dtype == paddle.bfloat16
        assert layer.weight.dtype == (paddle.bfloat16 if is_pure else paddle.float32)
    assert first > second > third


def test_what_paddle_rejects_in_a_program_is_rejected():
    paddle.enable_static()
    with pytest.raises(TypeError, match="for_test"):
        static.Program().clone(for_test=True)
    with pytest.raises(AssertionError, match=r"step\(\)"):
        paddle.optimizer.SGD(0.1, nn.Linear(1, 1).parameters()).step()
