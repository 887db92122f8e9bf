"""The families of `paddle.vision.models` that are borrowed."""

import numpy as np
import pytest

from simamp import paddle

pytestmark = pytest.mark.filterwarnings("ignore")
# The arguments that keep each small, and the side of the least image that it takes.
MODELS = {
    "alexnet": ({"num_classes": 0}, 63),
    "densenet121": ({"num_classes": 2}, 32),
    "googlenet": ({"num_classes": 0, "with_pool": False}, 64),
    "inception_v3": ({"num_classes": 2}, 75),
    "resnext50_32x4d": ({"num_classes": 2}, 32),
    "shufflenet_v2_x0_25": ({"num_classes": 2}, 32),
    "shufflenet_v2_swish": ({"num_classes": 2}, 32),
    "squeezenet1_1": ({"num_classes": 16}, 32),
    "vgg11": ({"num_classes": 0, "with_pool": False, "batch_norm": True}, 32),
}


def layout(model):
    return [(key, list(value.shape)) for key, value in model.state_dict().items()]


@pytest.mark.parametrize("name", MODELS)
def test_has_paddles_keys_and_takes_an_amp_step(real, name):
    options, side = MODELS[name]
    model, original = (getattr(p.vision.models, name)(**options) for p in (paddle, real))
    assert layout(model) == layout(original)

    first = model.parameters()[0]
    optimizer = paddle.optimizer.SGD(1.0, [first])
    scaler, before = paddle.amp.GradScaler(init_loss_scaling=1), first.numpy()
    model.eval()  # One image gives batch norm nothing to average over.
    with paddle.amp.auto_cast(dtype="bfloat16"):
        result = model(paddle.randn([1, 3, side, side]))
    scaler.scale((result[0] if isinstance(result, tuple) else result).mean()).backward()
    scaler.step(optimizer)
    assert np.isfinite(first.numpy()).all()
    assert (first.numpy() != before).any()
