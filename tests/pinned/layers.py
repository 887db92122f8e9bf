"""Layers and initializers: their ops, layer paths and phases, and the names of their state."""

from simamp import paddle
from tests.pinned.digests import digest, noise

KEYS, COLUMNS = ["layer", "amp"], ["a100@1", "xpu2@1"]
nn, init = paddle.nn, paddle.nn.initializer
ROWS, SEQUENCES, IMAGES = (5, 8), (2, 3, 8), (2, 4, 6, 6)
STATELESS = [
    "ELU", "GELU", "Hardsigmoid", "Hardswish", "Identity", "LeakyReLU", "LogSoftmax", "ReLU",
    "ReLU6", "Sigmoid", "Silu", "Softmax", "Softplus", "Swish", "Tanh", "Flatten", "Dropout",
]  # fmt: skip


class Nested(nn.Layer):
    """Containers, a layer that is used twice, a frozen weight and a hook."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(6, 8, padding_idx=0)
        self.blocks = nn.LayerList([nn.Sequential(nn.Linear(8, 8), nn.Tanh()) for _ in range(2)])
        self.heads = nn.LayerDict({"first": nn.Linear(8, 8, bias_attr=False)})
        self.gains = nn.ParameterList([self.create_parameter([8])])
        self.blocks[1][0].weight.stop_gradient = True
        self.heads["first"].register_forward_post_hook(lambda layer, inputs, y: y * 0.3)

    def forward(self, x):
        x = x + self.embedding(paddle.to_tensor([0, 2, 2, 5, 1]))
        for block in [*self.blocks, self.blocks[0]]:
            x = x + block(x)
        return self.heads["first"](x) * self.gains[0]


class Losses(nn.Layer):
    def __init__(self):
        super().__init__()
        kinds = (nn.L1Loss, nn.MSELoss, nn.SmoothL1Loss, nn.BCELoss, nn.BCEWithLogitsLoss)
        self.pairwise = nn.LayerList([kind() for kind in kinds])
        self.classes = nn.CrossEntropyLoss()

    def forward(self, x):
        chances, target = paddle.sigmoid(x), noise(x.shape, 5, spread=1).abs()
        total = self.classes(x, paddle.to_tensor([0, 2, 2, 5, 1]))
        return sum((loss(chances, target) for loss in self.pairwise), total)


def chain(*makers):
    return lambda: nn.Sequential(*(make() for make in makers))


def after_a_convolution(make):
    return chain(lambda: nn.Conv2D(4, 4, 3), make)


LAYERS = {
    "stateless": (chain(lambda: nn.Linear(8, 8), *(getattr(nn, x) for x in STATELESS)), ROWS),
    "nested": (Nested, ROWS),
    "losses": (Losses, ROWS),
    "LayerNorm": (chain(lambda: nn.Linear(8, 8), lambda: nn.LayerNorm(8)), SEQUENCES),
    "BatchNorm1D": (lambda: nn.BatchNorm1D(8, momentum=0.7), ROWS),
    "BatchNorm2D": (after_a_convolution(lambda: nn.BatchNorm2D(4)), IMAGES),
    "BatchNorm3D": (lambda: nn.BatchNorm3D(4), (2, 4, 2, 2, 2)),
    "BatchNorm": (after_a_convolution(lambda: nn.BatchNorm(4, act="relu")), IMAGES),
    "SyncBatchNorm": (after_a_convolution(lambda: nn.SyncBatchNorm(4)), IMAGES),
    "GroupNorm": (after_a_convolution(lambda: nn.GroupNorm(2, 4)), IMAGES),
    "InstanceNorm1D": (lambda: nn.InstanceNorm1D(3), SEQUENCES),
    "InstanceNorm2D": (after_a_convolution(lambda: nn.InstanceNorm2D(4)), IMAGES),
    "Conv2D, depthwise": (lambda: nn.Conv2D(4, 4, 3, 1, 1, groups=4), IMAGES),
    "Conv2DTranspose": (lambda: nn.Conv2DTranspose(4, 2, 2, 2), IMAGES),
    "MaxPool2D": (after_a_convolution(lambda: nn.MaxPool2D(2)), IMAGES),
    "AvgPool2D": (after_a_convolution(lambda: nn.AvgPool2D(3, 1, 1)), IMAGES),
    "AdaptiveAvgPool1D": (lambda: nn.AdaptiveAvgPool1D(3), SEQUENCES),
    "AdaptiveAvgPool2D": (after_a_convolution(lambda: nn.AdaptiveAvgPool2D(1)), IMAGES),
    "Pad2D, Upsample": (chain(lambda: nn.Pad2D(1), lambda: nn.Upsample(None, 2)), IMAGES),
    "ConvNormActivation": (lambda: paddle.vision.ops.ConvNormActivation(4, 2), IMAGES),
    "MultiHeadAttention": (lambda: nn.MultiHeadAttention(8, 2, 0.1), SEQUENCES),
    "encoder": (lambda: nn.TransformerEncoderLayer(8, 2, 6, normalize_before=True), SEQUENCES),
    "Transformer": (lambda: nn.Transformer(8, 2, 2, 1, 6), SEQUENCES, SEQUENCES),
}
INITIALIZERS = {
    "Assign": lambda: init.Assign(noise([6, 4, 3, 3]).numpy()),
    "Constant": lambda: init.Constant(0.1),
    "Normal": lambda: init.Normal(0.1, 0.7),
    "TruncatedNormal": lambda: init.TruncatedNormal(0.1, 0.7),
    "Uniform": lambda: init.Uniform(-0.1, 0.7),
    "KaimingNormal": init.KaimingNormal,
    "KaimingUniform": lambda: init.KaimingUniform(None, 0.2, "leaky_relu"),
    "XavierNormal": init.XavierNormal,
    "XavierUniform": init.XavierUniform,
}


def train_and_evaluate(level, make, *shapes):
    model = make()
    if level == "O2":
        model = paddle.amp.decorate(model, level=level)
    inputs = [noise(shape, index) for index, shape in enumerate(shapes)]
    inputs[0].stop_gradient = False
    with paddle.amp.auto_cast(level=level):
        y = model(*inputs)
    y.backward(noise(y.shape, 3, y.dtype))
    model.eval()
    with paddle.amp.auto_cast(level=level), paddle.no_grad():
        model(*inputs)
    return [(key, x.name) for key, x in model.state_dict().items()]


def initialize(make):
    for dtype in ("float32", "float16"):
        paddle.create_parameter([6, 4, 3, 3], dtype, default_initializer=make())


def rows():
    for name, layer in LAYERS.items():
        for level in ("O0", "O1", "O2"):
            yield (name, level), digest, train_and_evaluate, level, *layer
    for name, make in INITIALIZERS.items():
        yield (name, "O0"), digest, initialize, make
