"""Layers and initializers keep Paddle's attributes, and follow later changes to them."""

import functools
import inspect

import numpy as np
import pytest

import simamp
from simamp import paddle

pytestmark = pytest.mark.filterwarnings("ignore")
IMAGE, ROWS, TOKENS, SERIES, VOLUME = (2, 4, 6, 6), (3, 4), (2, 3, 4), (2, 4, 5), (2, 4, 2, 3, 3)
PAIR = [ROWS, ROWS]

# How to build it, the shapes of its inputs, and a change that must alter its result.
LAYERS = [
    ("ReLU('n')", [ROWS], {}),
    ("ReLU6()", [ROWS], {}),
    ("Swish()", [ROWS], {}),
    ("Hardswish()", [ROWS], {}),
    ("Tanh()", [ROWS], {}),
    ("Sigmoid('n')", [ROWS], {}),
    ("Hardsigmoid()", [ROWS], {}),
    ("Silu()", [ROWS], {}),
    ("Identity()", [ROWS], {}),
    ("ELU(0.5)", [ROWS], {"_alpha": 2.0}),
    ("GELU()", [ROWS], {"_approximate": True}),
    ("LeakyReLU()", [ROWS], {"_negative_slope": 0.5}),
    ("PReLU(4, 0.1)", [IMAGE], {}),
    ("PReLU(6, data_format='NHWC')", [IMAGE], {}),
    ("Conv1D(4, 8, 2, padding=[1, 2], groups=4)", [SERIES], {"_dilation": [2]}),
    ("Softplus()", [ROWS], {"_beta": 3, "_threshold": 1}),
    ("Softmax()", [ROWS], {"_axis": 0}),
    ("LogSoftmax()", [ROWS], {"_axis": 0}),
    ("MaxPool2D(2)", [IMAGE], {"ksize": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
    ("AvgPool2D(2, padding=1)", [IMAGE], {"exclusive": False, "data_format": "NHWC"}),
    ("AvgPool2D(2)", [IMAGE], {"divisor": 3}),
    ("AdaptiveAvgPool1D(1)", [SERIES], {"output_size": 2}),
    ("AdaptiveAvgPool2D(1)", [IMAGE], {"_output_size": (2, 3)}),
    ("AdaptiveAvgPool2D(1)", [IMAGE], {"output_size": 2, "_data_format": "NHWC"}),
    ("MSELoss()", PAIR, {"reduction": "sum"}),
    ("L1Loss()", PAIR, {"reduction": "none"}),
    ("SmoothL1Loss()", PAIR, {"delta": 0.3, "is_huber": False}),
    ("BCELoss()", ["odds", "odds"], {"reduction": "sum"}),
    ("BCEWithLogitsLoss()", PAIR, {"reduction": "sum"}),
    ("CrossEntropyLoss()", [ROWS, "labels"], {"ignore_index": 2}),
    ("CrossEntropyLoss()", [ROWS, "labels"], {"label_smoothing": 0.2}),
    ("Linear(4, 2, bias_attr=False, name='n')", [ROWS], {}),
    ("Embedding(4, 2, padding_idx=0)", ["labels"], {"_padding_idx": 2}),
    ("Flatten()", [IMAGE], {"start_axis": 2}),
    ("Pad2D(1)", [IMAGE], {"padding": [0, 1, 2, 0], "_mode": "reflect"}),
    ("Dropout().eval()", [ROWS], {"p": 0.25, "mode": "downscale_in_infer"}),
    ("Upsample(scale_factor=2)", [IMAGE], {"scale_factor": 3, "mode": "bilinear"}),
    ("Conv2D(4, 2, 3)", [IMAGE], {"_stride": [2, 1], "_updated_padding": [1, 2]}),
    ("Conv2D(4, 2, 3, padding='same')", [IMAGE], {"_padding_algorithm": "VALID"}),
    ("Conv2D(4, 8, 3, 2, [1, 1, 0, 0], groups=4)", [IMAGE], {"_dilation": [2, 1]}),
    ("Conv2D(6, 2, 1, padding=[[0, 0], [1, 2], [0, 1], [0, 0]], data_format='NHWC')", [IMAGE], {}),
    ("Conv2D(4, 2, 3, padding=1, padding_mode='reflect')", [IMAGE], {"_padding_mode": "replicate"}),
    ("Conv2DTranspose(4, 2, 3, 2)", [IMAGE], {"_padding": 1, "output_padding": 1}),
    ("BatchNorm(4, act='relu')", [IMAGE], {"_act": "hard_swish", "_epsilon": 0.5}),
    ("BatchNorm(4, act='swish')", [IMAGE], {"_act": "hard_sigmoid"}),
    ("BatchNorm(4)", [IMAGE], {"_use_global_stats": True}),
    ("BatchNorm1D(4)", [SERIES], {"_epsilon": 0.5}),
    ("BatchNorm2D(4, bias_attr=False)", [IMAGE], {"_use_global_stats": True}),
    ("BatchNorm3D(4)", [VOLUME], {"training": False}),
    ("SyncBatchNorm(4)", None, {}),
    ("LayerNorm(4, bias=False)", [ROWS], {"_epsilon": 1e-3}),
    ("GroupNorm(2, 4, data_format='NCL')", [SERIES], {"_num_groups": 1}),
    ("InstanceNorm1D(4)", [SERIES], {"_epsilon": 0.5}),
    ("InstanceNorm2D(4)", [IMAGE], {"_epsilon": 0.5}),
    ("InstanceNorm3D(4)", [VOLUME], {"_epsilon": 0.5}),
    ("MultiHeadAttention(4, 2)", [TOKENS], {"num_heads": 1, "head_dim": 4}),
    ("TransformerEncoderLayer(4, 2, 8, 0.0)", [TOKENS], {"normalize_before": True}),
    ("TransformerDecoderLayer(4, 2, 8, 0.0)", [TOKENS, TOKENS], {"normalize_before": True}),
    ("TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, 0.0), 2)", [TOKENS], {}),
    ("TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 8, 0.0), 2)", [TOKENS, TOKENS], {}),
    ("Transformer(4, 2, 1, 1, 8, 0.0)", [TOKENS, TOKENS], {}),
    ("Sequential(nn.Linear(4, 2), nn.Tanh())", [ROWS], {}),
    ("LayerList([nn.ReLU()])", None, {}),
    ("LayerDict({'a': nn.ReLU()})", None, {}),
    ("ParameterList(nn.Linear(1, 2).parameters())", None, {}),
    ("Layer()", None, {}),
]
# Borrowed layers that stand on our base classes.
BORROWED = [
    ("Conv1D(4, 2, 3, padding=1, padding_mode='reflect')", [SERIES], {"_stride": [2]}),
    ("Conv1DTranspose(4, 2, 3, 2)", [SERIES], {"_padding": 1}),
    ("Conv3D(4, 2, 1, padding=[0, 1, 1])", None, {}),
    ("ZeroPad2D([1, 0, 2, 1])", [IMAGE], {}),
    ("Pad1D(1)", [SERIES], {"value": 2.0}),
]
INITIALIZERS = [
    ("Constant(2.0)", {"_value": 3.0}),
    ("Assign([[0.5] * 300] * 200)", {"_value": np.ones((200, 300))}),
    ("Uniform(0.0, 2.0)", {"_low": -4.0}),
    ("Normal(1.0, 2.0)", {"_std_dev": 0.5, "_mean": 0.0}),
    ("TruncatedNormal(0.0, 1.0)", {"_a": 0.0, "_b": 1.0}),
    ("XavierNormal()", {"_gain": 3.0}),
    ("XavierUniform(fan_in=5)", {"_fan_out": 3, "_uniform": False}),
    ("KaimingNormal()", {"_mode": "fan_out"}),
    ("KaimingUniform()", {"_nonlinearity": "leaky_relu", "_negative_slope": 2.0}),
]
MODELS = [
    "LeNet()",
    "resnet18(num_classes=0)",
    "ResNet(resnet.BottleneckBlock, width=2, groups=2, with_pool=False, num_classes=0)",
    "mobilenet_v1(scale=0.25)",
    "mobilenet_v2(scale=0.25)",
    "mobilenet_v3_small(scale=0.5, num_classes=2)",
]


@pytest.fixture(autouse=True)
def on_the_processor():
    with simamp.simulate("cpu"):
        yield


def build(p, recipe, package="nn"):
    home = functools.reduce(getattr, package.split("."), p)
    with p.utils.unique_name.guard():
        return eval(f"home.{recipe}", {**vars(home), "home": home, "nn": p.nn})


def settings(value):
    """What two implementations of an object can agree on."""
    if isinstance(value, dict):
        return {key: settings(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [settings(item) for item in value]
    if isinstance(value, str | int | float | set | None):
        return value
    if isinstance(value, np.ndarray):
        return value.tolist()
    if hasattr(value, "stop_gradient"):
        return value.name, list(value.shape), value.stop_gradient
    if inspect.isclass(value) or inspect.isroutine(value):
        return value.__name__
    if hasattr(value, "scale_activation"):
        return settings([value.fc1, value.fc2])  # Ours has no sublayer for a function.
    own = dict(vars(value))
    if own.get("_parameters") == {}:  # So such layers are numbered otherwise, which names nothing.
        own["_full_name"], own["_helper"] = own["_full_name"].rpartition("_")[0], None
    return type(value).__name__, settings(own)


def inputs(p, shapes):
    random = np.random.default_rng(0)
    special = {"labels": np.array([2, 0, 3]), "odds": np.float32([0.2, 0.7])}
    return [
        p.to_tensor(special[s] if s in special else random.standard_normal(s, np.float32))
        for s in shapes
    ]


def test_every_built_in_layer_and_initializer_has_a_case():
    for package, base, cases in (
        (paddle.nn, paddle.nn.Layer, LAYERS),
        (paddle.nn.initializer, paddle.nn.initializer.Initializer, INITIALIZERS),
    ):
        built_in = {
            name
            for name, kind in vars(package).items()
            if inspect.isclass(kind) and issubclass(kind, base)
            if kind.__module__.startswith("simamp.") and not name.endswith("Initializer")
        }
        assert len(built_in) > 8
        assert built_in <= {case[0].partition("(")[0] for case in cases}


@pytest.mark.parametrize(
    ("recipe", "shapes", "change"), LAYERS + BORROWED, ids=[case[0] for case in LAYERS + BORROWED]
)
def test_layer(real, recipe, shapes, change):
    ours, theirs = build(paddle, recipe), build(real, recipe)
    assert settings(ours) == settings(theirs)
    assert repr(ours) == repr(theirs)
    assert {c.__name__ for c in type(theirs).__mro__} <= {c.__name__ for c in type(ours).__mro__}
    if shapes is None:
        return
    ours.set_state_dict({key: value.numpy() for key, value in theirs.state_dict().items()})
    results = []
    for changes in ({}, change):
        for name, value in changes.items():
            setattr(ours, name, value)
            setattr(theirs, name, value)
        results.append(ours(*inputs(paddle, shapes)).numpy())
        np.testing.assert_allclose(results[-1], theirs(*inputs(real, shapes)), 1e-4, 1e-5)
    assert np.array_equal(*results) == (not change)


@pytest.mark.parametrize(("recipe", "change"), INITIALIZERS, ids=[case[0] for case in INITIALIZERS])
def test_initializer(real, recipe, change):
    def described(p):
        initializer = build(p, recipe, "nn.initializer")
        before = settings(initializer), [kind.__name__ for kind in type(initializer).__mro__]
        vars(initializer).update(change)
        values = p.create_parameter([200, 300], "float32", default_initializer=initializer).numpy()
        return before, np.quantile(values, [0.02, 0.25, 0.5, 0.75, 0.98])

    real.seed(0)
    (ours, drawn), (theirs, expected) = described(paddle), described(real)
    assert ours == theirs
    assert drawn == pytest.approx(expected, abs=0.02 * np.ptp(expected))


@pytest.mark.parametrize("recipe", MODELS)
def test_vision_model(real, recipe):
    ours, theirs = (build(p, recipe, "vision.models") for p in (paddle, real))
    assert settings(ours) == settings(theirs)
