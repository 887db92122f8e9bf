"""Control flow, statistics and the introspection of programs, against Paddle's."""

from contextlib import contextmanager

import numpy as np
import pytest

import simamp
from simamp import paddle


@pytest.fixture
def both(real):
    def agreed(function, *args):
        with simamp.simulate("cpu"):
            ours = function(paddle, *args)
        np.testing.assert_equal(ours, function(real, *args))

    return agreed


@contextmanager
def building(p, guard="IrGuard"):
    with getattr(p.pir_utils, guard)(), p.utils.unique_name.guard():
        main, startup = p.static.Program(), p.static.Program()
        with p.static.program_guard(main, startup), p.static.scope_guard(p.static.Scope()):
            yield main, startup


def pythons_loop(cond, body, variables):
    """Paddle's eager `while_loop` overwrites what its gradient needs."""
    while cond(*variables):
        variables = body(*variables)
    return variables


def branch(p, repeat, x, w):
    return p.static.nn.cond(x.sum() > 0, lambda: x * w, lambda: x * x)


def loop(p, repeat, x, w):
    start = [p.zeros([1], "int64"), x * 1]
    return repeat(lambda i, v: i < 3, lambda i, v: [i + 1, v * w + x], start)[1]


def branch_in_loop(p, repeat, x, w):
    start = [p.zeros([1], "int64"), x * 1]
    step = lambda i, v: [i + 1, branch(p, repeat, v, w) - 1]  # noqa: E731
    return repeat(lambda i, v: i < 3, step, start)[1]


def switch(p, repeat, x, w):
    index = (x.sum() > 0).astype("int64")
    return p.static.nn.switch_case(index, {1: lambda: x + w, 5: lambda: x * w})


@pytest.mark.parametrize("first", [1.0, -3.0])
@pytest.mark.parametrize("function", [branch, loop, branch_in_loop, switch])
def test_control_flow_gives_the_values_and_gradients_of_paddles_eager_mode(real, function, first):
    feed = {"x": np.float32([first, 0.5]), "w": np.float32([2, -0.25])}

    def eagerly(p):
        inputs = [p.to_tensor(value, stop_gradient=False) for value in feed.values()]
        y = function(p, pythons_loop, *inputs)
        found = p.grad(y, inputs, allow_unused=True)
        return [y.numpy(), *(np.zeros(2) if x is None else x.numpy() for x in found)]

    with building(paddle):
        inputs = [paddle.static.data(name, [2]) for name in feed]
        for x in inputs:
            x.stop_gradient = False
        y = function(paddle, paddle.static.nn.while_loop, *inputs)
        wanted = [y, *paddle.static.gradients(y, inputs)]
        ours = paddle.static.Executor().run(feed=feed, fetch_list=wanted)
    np.testing.assert_equal(ours, eagerly(real))
    np.testing.assert_equal(eagerly(paddle), eagerly(real))


def test_blocks_write_to_tensors_from_outside(both):
    def written(p):
        with building(p) as (main, _):
            x, total = p.static.data("x", [1]), p.zeros([1])

            def body(i):
                p.assign(total + x, total)
                return [p.increment(i)]

            (count,) = p.static.nn.while_loop(lambda i: i < 3, body, [p.zeros([1])])
            fetched = p.static.Executor().run(main, {"x": np.float32([2])}, [total * count])
            return fetched, main.num_blocks, main.global_block().ops[-2].name()

    both(written)


def test_an_eager_loop_writes_into_its_variables(both):
    def counted(p):
        i = p.zeros([1])
        return p.static.nn.while_loop(lambda i: i < 3, lambda i: i + 2, [i])[0] is i, i.numpy()

    both(counted)


def training(p):
    model = p.nn.Linear(2, 2)
    loss = p.mean(p.nn.functional.relu(model(p.static.data("x", [3, 2])) * 2))
    return loss, *p.optimizer.AdamW(parameters=model.parameters()).minimize(loss)


@pytest.mark.parametrize("in_place", [False, True])
def test_statistics_and_minimize_name_pirs_ops(both, in_place):
    def counted(p):
        p.set_flags({"FLAGS_pir_apply_inplace_pass": in_place})
        with building(p) as (main, startup):
            loss, ops, _ = training(p)
            executor = p.static.Executor()
            executor.run(startup)
            with p.amp.debugging.collect_operator_stats():
                executor.run(main, {"x": np.ones((3, 2), "float32")}, [loss])
            return [op.name() for op in ops], dict(p.base.core.get_low_precision_op_list())

    both(counted)


def test_the_old_ir_has_paddles_attributes_and_names(both):
    def described(p):
        with building(p, "OldIrGuard") as (main, _):
            _, ops, pairs = training(p)
            product = main.global_block().ops[0]
            half = p.nn.Linear(1, 1)(p.static.data("half", [1, 1], "float16"))
            return (
                [(op.type, op.attr("multi_precision"), op.attr("op_role")) for op in ops],
                (product.input_arg_names, product.attr("trans_x"), half.shape[0]),
                [(gradient.name, main.global_block().has_var(x.name)) for x, gradient in pairs],
            )

    both(described)


def test_the_bfloat16_rewrite_computes_as_paddles(both):
    def rewritten(p):
        with building(p, "OldIrGuard") as (main, startup):
            weight = p.ParamAttr(initializer=p.nn.initializer.Constant(1.337))
            y = p.nn.functional.relu(p.nn.Linear(1, 2, weight)(p.static.data("x", [1, 1])))
            p.static.amp.bf16.rewrite_program_bf16(main)
            executor = p.static.Executor()
            executor.run(startup)
            types = [op.type for op in main.global_block().ops]
            return types, executor.run(main, {"x": np.float32([[3.1]])}, [y])

    both(rewritten)


def test_a_model_that_paddle_saved_is_refused(real, tmp_path):
    real.jit.save(real.nn.Linear(1, 1), str(tmp_path / "m"), [real.static.InputSpec([1, 1])])
    with pytest.raises(simamp.UnsupportedError, match=r"that Paddle itself saved, as .*m\.json"):
        paddle.jit.load(str(tmp_path / "m"))
