"""Three steps of each optimizer, with and without master weights, decay and clipping."""

from functools import partial

from simamp import paddle
from tests.pinned.digests import digest, noise

KEYS, COLUMNS = ["optimizer", "weights"], ["cpu@1", "a100@1", "xpu2@1", "xpu3@1"]
nn, optim, decay = paddle.nn, paddle.optimizer, paddle.regularizer
WEIGHTS = {
    "float32": None,
    "float16": {"master_weight": False},
    "float16 and masters": {},
    "bfloat16": {"dtype": "bfloat16", "master_weight": False},
    "bfloat16 and masters": {"dtype": "bfloat16"},
}


def in_groups(kind, learning_rate, parameters):
    weight, bias = parameters
    groups = [{"params": [weight], "learning_rate": 0.3, "weight_decay": 0.02}, {"params": [bias]}]
    return kind(learning_rate, parameters=groups, weight_decay=0.1)


def clipped(clip, *limits):
    return lambda rate, parameters: optim.SGD(rate, parameters, grad_clip=clip(*limits))


OPTIMIZERS = {
    "SGD": optim.SGD,
    "SGD, L1": partial(optim.SGD, weight_decay=decay.L1Decay(0.03)),
    "Momentum": optim.Momentum,
    "Momentum, Nesterov": partial(
        optim.Momentum, use_nesterov=True, weight_decay=0.03, rescale_grad=0.7
    ),
    "Momentum in groups": partial(in_groups, optim.Momentum),
    "Adam": optim.Adam,
    "Adam, AMSGrad": partial(optim.Adam, beta2=0.6, amsgrad=True, weight_decay=0.03),
    "AdamW": optim.AdamW,
    "AdamW, selective": partial(
        optim.AdamW, lr_ratio=lambda _: 0.7, apply_decay_param_fun=lambda name: ".w_" in name
    ),
    "AdamW in groups": partial(in_groups, optim.AdamW),
    "RMSProp": optim.RMSProp,
    "RMSProp, centered": partial(optim.RMSProp, centered=True, momentum=0.8),
    "Adadelta": optim.Adadelta,
    "clipped by value": clipped(nn.ClipGradByValue, 0.7),
    "clipped by global norm": clipped(nn.ClipGradByGlobalNorm, 0.7),
    "clipped unless within": clipped(nn.ClipGradByGlobalNorm, 0.7, "default_group", True),
    "within the global norm": clipped(nn.ClipGradByGlobalNorm, 700.0),
}


def steps(make, decoration):
    model = nn.Linear(40, 7)
    optimizer = make(0.037, parameters=model.parameters())
    if decoration is not None:
        model, optimizer = paddle.amp.decorate(model, optimizer, level="O2", **decoration)
    for step in range(3):
        for parameter in model.parameters():
            parameter.backward(noise(parameter.shape, step, parameter.dtype))
        optimizer.step()
        optimizer.clear_grad(set_to_zero=step == 0)
    return sorted(optimizer.state_dict())


def rows():
    for name, make in OPTIMIZERS.items():
        for weights, decoration in WEIGHTS.items():
            yield (name, weights), digest, steps, make, decoration
