"""Code that reaches into layers and parameters, run on real Paddle and on ours."""

import numpy as np
import pytest

import simamp
from simamp import paddle

pytestmark = pytest.mark.filterwarnings("ignore")
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def network(p):
    """With the same weights on either side."""
    nn = p.nn
    model = nn.Sequential(
        nn.Conv2D(1, 2, 3),
        nn.BatchNorm2D(2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2D(2),
        nn.Flatten(),
        nn.Linear(8, 3),
    )
    random = np.random.default_rng(0)
    for parameter in model.parameters():
        parameter.set_value(random.uniform(0.5, 1, parameter.shape).astype("float32"))
    return model


def image(p):
    return p.to_tensor(np.random.default_rng(1).standard_normal((2, 1, 6, 6), np.float32))


@program
def hooks(p):
    class Failing(p.nn.Layer):
        def _build_once(self, x):
            calls.append("build")

        def forward(self, x):
            return 1 // x

    calls, layer = [], Failing()
    late = layer.register_forward_pre_hook(lambda *a: calls.append("late"))
    layer.register_forward_pre_hook(lambda *a: calls.append(len(a)), prepend=True, with_kwargs=True)
    layer.register_forward_post_hook(lambda *a: calls.append("post"))
    layer.register_forward_post_hook(lambda *a: calls.append("always"), always_call=True)
    layer(1)
    del layer._forward_pre_hooks[late._hook_id]
    with pytest.raises(ZeroDivisionError):
        layer(0)
    return calls, layer._built


@program
def members(p):
    model = network(p)
    model.register_buffer("passing", p.ones([1]), persistent=False)
    made = model.create_variable(name="kept", dtype="float32")
    p.assign(p.ones([2]), made)
    model.set_sublayer("2", p.nn.Tanh())
    model.requires_grad_(False)
    seen = []
    model._apply(lambda t, *_: seen.append(list(t.shape)) or t, None, "float32", True)
    return (
        [name for name, _ in model.named_modules()],
        list(model.to_static_state_dict()),
        list(model.state_dict(prefix="m.")),
        model.get_parameter("5.bias").stop_gradient,
        str(model.load_state_dict(model.state_dict())),
        str(model.double()[0].weight.dtype),
        {"passing", "0", "forward"} <= set(dir(model)),
        (made.name, made.tolist(), seen),
    )


@program
def parameters(p):
    class Tagged(p.base.framework.EagerParamBase):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.tag = "t"

    layer = p.nn.Layer()
    attr = p.ParamAttr("a", learning_rate=0.5, need_clip=False)
    layer.a = Tagged([2], "float32", **attr._to_kwargs())
    p.nn.initializer.Constant(3.0)(layer.a)
    layer.b = p.nn.Parameter(p.full([2], 2.0))
    layer.c = Tagged.from_tensor(p.full([2], 5.0), trainable=False)
    (layer.a * layer.b * layer.c).sum().backward()
    return layer.a.name, [
        (type(x) is Tagged, x.optimize_attr, x.need_clip, x.trainable and x.grad.tolist())
        for x in layer.parameters()
    ]


@program
def initializers(p):
    init = p.nn.initializer

    class FanIn(init.Initializer):
        def forward(self, var, block=None):
            init.Constant(float(self._compute_fans(var)[0]))(var, block)

    init.set_global_initializer(FanIn(), init.Constant(2.0))
    try:
        layers = [p.nn.Conv2D(2, 1, 2), p.nn.LayerNorm(2), p.nn.Linear(1, 1, init.Constant(7.0))]
    finally:
        init.set_global_initializer(None)
    layers += [p.nn.LayerNorm(2), p.nn.Conv2DTranspose(1, 1, 4, weight_attr=init.Bilinear())]
    with p.LazyGuard():
        lazy = p.nn.LayerNorm(2)
    was_initialized = lazy.weight._is_initialized()
    lazy.weight.initialize()
    values = [x.tolist() for layer in layers for x in layer.parameters()]
    return values, was_initialized, lazy.weight.tolist()


@program
def layer_helper(p):
    helper = p.framework.LayerHelper("mine", param_attr=p.nn.initializer.Constant(4.0))
    weight = helper.create_parameter(helper.param_attr, [2], "float32")
    return weight.name, weight.tolist()


@program
def flops_and_summary(p):
    lenet, shape = p.vision.models.LeNet(), [1, 1, 28, 28]
    return p.flops(network(p), [2, 1, 6, 6]), p.flops(lenet, shape), p.summary(lenet, tuple(shape))


@pytest.mark.parametrize("run", PROGRAMS, ids=lambda run: run.__name__)
def test_gives_and_prints_what_paddle_does(real, run, capsys, monkeypatch):
    # Paddle's own `int` of a tensor of shape [1] fails on the newest numpy.
    monkeypatch.setattr(real.Tensor, "__int__", lambda x: int(x.item()))
    with real.utils.unique_name.guard():
        expected = run(real), capsys.readouterr().out
    with simamp.simulate("cpu"):
        assert (run(paddle), capsys.readouterr().out.replace("simamp.", "")) == expected


@pytest.mark.parametrize("norm", ["weight_norm", "spectral_norm"])
def test_reparametrized_weights(real, norm):
    def step(p, state=None):
        model = network(p)
        getattr(p.nn.utils, norm)(model[5])
        state = state or {key: value.numpy() for key, value in model.state_dict().items()}
        assert model.set_state_dict(state) == ([], [])
        result = model(image(p))
        result.square().sum().backward()
        return state, [result, *(x.grad for x in model[5].parameters() if x.trainable)]

    state, expected = step(real)
    with simamp.simulate("cpu"):
        for ours, theirs in zip(step(paddle, state)[1], expected, strict=True):
            np.testing.assert_allclose(ours.numpy(), theirs.numpy(), 1e-4, 1e-4)
