"""What Paddle's Python builds with `append_op`, and checkpoints of programs, against Paddle's."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.oracle.test_programs import building

IMAGES, VOLUMES = (2, 4, 5, 5), (2, 2, 3, 4, 4)
LAYERS = {
    "bilinear": ((3, 4), lambda p, nn, x: nn.bilinear_tensor_product(x, x * 2, 3, act="tanh")),
    "conv2d_transpose": (IMAGES, lambda p, nn, x: nn.conv2d_transpose(x, 3, None, 3, 1, 2)),
    "by_output_size": (IMAGES, lambda p, nn, x: nn.conv2d_transpose(x, 3, 8, act="relu")),
    "depthwise_transpose": (
        IMAGES,
        lambda p, nn, x: nn.conv2d_transpose(x, 4, filter_size=2, groups=4, use_cudnn=False),
    ),
    "conv3d": (VOLUMES, lambda p, nn, x: nn.conv3d(x, 3, 2, padding="SAME", act="sigmoid")),
    "conv3d_last": (VOLUMES, lambda p, nn, x: nn.conv3d(x, 3, 2, data_format="NDHWC")),
    "conv3d_transpose": (VOLUMES, lambda p, nn, x: nn.conv3d_transpose(x, 3, filter_size=2)),
    "deform_conv2d": (IMAGES, lambda p, nn, x: nn.deform_conv2d(x, x[:, :2], x[:, :1], 3, 1)),
    "without_mask": (IMAGES, lambda p, nn, x: nn.deform_conv2d(x, x[:, :2], None, 3, 1)),
    "embedding": (
        (3, 4),
        lambda p, nn, x: nn.embedding((x + 1).astype("int64"), [3, 2], padding_idx=1),
    ),
    "fc_of_two": ((3, 4), lambda p, nn, x: nn.fc([x, x[:, :2]], 3)),
    "group_norm": (IMAGES, lambda p, nn, x: nn.group_norm(x, 2, 1e-3, "scale", "shift")),
    "instance_norm": (IMAGES, lambda p, nn, x: nn.instance_norm(x, 1e-3, "scale", "shift")),
    "layer_norm": (IMAGES, lambda p, nn, x: nn.layer_norm(x, begin_norm_axis=2, act="softmax")),
    "prelu": (IMAGES, lambda p, nn, x: nn.prelu(x, "channel")),
}


def spread(shape):
    return np.sin(np.arange(np.prod(shape), dtype="float32") * 3).reshape(shape)


def agree(real, function, *args):
    with simamp.simulate("cpu"):
        ours = function(paddle, *args)
    for mine, theirs in zip(ours, function(real, *args), strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-4, atol=1e-5, strict=True)


def started(p, main, startup):
    """An executor, with weights that do not depend on the random stream."""
    executor = p.static.Executor(p.CPUPlace())
    executor.run(startup)
    for weight in main.global_block().all_parameters():
        if not weight.name.startswith("lookahead"):
            held = p.static.global_scope().find_var(weight.name).get_tensor()
            held.set(spread(weight.shape), p.CPUPlace())
    return executor


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_of_static_nn_trains_as_on_paddle(real, name):
    shape, layer = LAYERS[name]

    def results(p):
        with building(p, "OldIrGuard") as (main, startup):
            x = p.static.data("x", shape)
            x.stop_gradient = False  # Or Paddle's deformable convolution crashes.
            y = layer(p, p.static.nn, x)
            p.optimizer.SGD(0.5).minimize((y * y).mean())
            executor = started(p, main, startup)
            return [executor.run(main, {"x": spread(shape)}, [y])[0] for _ in range(2)]

    agree(real, results)


def test_pir_rejects_those_layers_as_on_paddle(real):
    for p in (real, paddle):
        with building(p), pytest.raises(TypeError, match="operator layer_norm"):
            p.static.nn.layer_norm(p.static.data("x", [2, 3]))


def test_an_unknown_op_or_attribute_fails_by_name():
    with building(paddle, "OldIrGuard") as (main, _):
        x = paddle.static.data("x", [2, 3])
        with pytest.raises(simamp.UnsupportedError, match="row_conv"):
            paddle.static.nn.row_conv(x, 2)
        with pytest.raises(simamp.UnsupportedError, match="`slope` of the op `relu`"):
            main.global_block().append_op("relu", {"X": x}, {"Out": x}, {"slope": 2})
        with pytest.raises(simamp.UnsupportedError, match=r"Program\.desc"):
            paddle.static.CompiledProgram(main)
        with pytest.raises(simamp.UnsupportedError, match="static_pylayer"):
            paddle.static.nn.static_pylayer(paddle.exp, [x])


def test_the_old_styles_amp_rewrites_such_layers():
    with building(paddle, "OldIrGuard") as (main, startup):
        nn = paddle.static.nn
        y = nn.conv2d_transpose(paddle.static.data("x", [None, 4, 5, 5]), 3, filter_size=2)
        loss = nn.layer_norm(nn.conv2d(y, 2, 2)).exp().mean()
        paddle.static.amp.decorate(paddle.optimizer.SGD(0.1), init_loss_scaling=8).minimize(loss)
        assert "cast" in [op.type for op in main.global_block().ops]
        executor = paddle.static.Executor()
        executor.run(startup)
        first, second = (executor.run(main, {"x": spread(IMAGES)}, [loss])[0] for _ in range(2))
        assert second < first


def test_look_ahead_in_eager_mode(real):
    def weights(p):
        layer, seen = p.nn.Linear(4, 2), []
        layer.weight.set_value(spread((4, 2)))
        inner = p.optimizer.SGD(0.1, parameters=layer.parameters())
        optimizer = p.incubate.LookAhead(inner, alpha=0.25, k=3)
        for _ in range(7):
            layer(p.to_tensor(spread((3, 4)))).square().mean().backward()
            optimizer.step()
            optimizer.clear_grad()
            seen.append(layer.weight.numpy())
        return seen

    agree(real, weights)


@pytest.mark.parametrize("guard", ["IrGuard", "OldIrGuard"])
def test_look_ahead_in_a_program(real, guard):
    def losses(p):
        with building(p, guard) as (main, startup):
            loss = p.static.nn.fc(p.static.data("x", [3, 4]), 2).square().mean()
            p.incubate.LookAhead(p.optimizer.SGD(0.1), alpha=0.25, k=3).minimize(loss)
            executor = started(p, main, startup)
            return [executor.run(main, {"x": spread((3, 4))}, [loss])[0] for _ in range(7)]

    agree(real, losses)


@pytest.mark.parametrize("guard", ["IrGuard", "OldIrGuard"])
def test_each_resumes_from_the_others_checkpoint(real, guard, tmp_path):
    def third_and_fourth_loss(p, prefix, resumes):
        with building(p, guard) as (main, startup):
            loss = p.nn.Linear(4, 2)(p.static.data("x", [3, 4])).square().mean()
            p.optimizer.Adam(0.1).minimize(loss)
            executor = started(p, main, startup)

            def two_steps():
                return [executor.run(main, {"x": spread((3, 4))}, [loss])[0] for _ in range(2)]

            if resumes:
                p.static.load(main, str(tmp_path / prefix))
            else:
                two_steps()
                p.static.save(main, str(tmp_path / prefix))
            return two_steps()

    with simamp.simulate("cpu"):
        for saver, loader in ((real, paddle), (paddle, real)):
            expected = third_and_fourth_loss(saver, saver.__name__ + "_model", resumes=False)
            resumed = third_and_fourth_loss(loader, saver.__name__ + "_model", resumes=True)
            np.testing.assert_allclose(resumed, expected, rtol=1e-4)
