"""Replays the convolutions, batch norms, long softmaxes and attention recorded on an H200."""

import json
from pathlib import Path

from simamp import paddle
from tests.h100_inputs import cancelling, operand
from tests.h100_products import digest, tensor

F = paddle.nn.functional


def recorded(library="cudnn"):
    """Each case that gave the same result twice on the card, with the digests of its results."""
    lines = (Path(__file__).parent / f"data/h100/{library}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def outcomes(case):
    """For each result of the case, whether it is the card's in every bit."""
    results = REPLAYS[case["op"]](case)
    return {
        case.get("part", name): digest(result) == case["sha256"][name]
        for name, result in results.items()
    }


def leaf(array):
    result = tensor(array)
    result.stop_gradient = False
    return result


def conv2d(case):
    seed, part, cancels = case["seed"], case["part"], case["cancelling"]
    x, w, dy = (
        operand(seed + i, shape, case["dtype"], 2 if cancels else exponent)
        for i, (shape, exponent) in enumerate(zip(case["shapes"], (0, -3, 0), strict=True))
    )
    if cancels and part == "forward":
        x, w = cancelling(seed + 3, x, 1, w, 1)
    elif cancels and part == "input_grad":
        dy, w = cancelling(seed + 3, dy, 1, w, 0)
    elif cancels:
        x, dy = cancelling(seed + 3, x, 0, dy, 0)
    x, w = leaf(x), leaf(w)
    y = F.conv2d(x, w, stride=case["stride"], padding=case["padding"])
    if part == "forward":
        return {"out": y}
    return {"out": paddle.grad(y, x if part == "input_grad" else w, tensor(dy))[0]}


def batch_norm(case):
    seed, shape = case["seed"], case["shape"]
    x, dy = (leaf(operand(seed + i, shape, case["dtype"])) for i in (0, 1))
    scale, bias = (leaf(operand(seed + i, shape[1:2], "float32")) for i in (2, 3))
    mean, variance = paddle.zeros(shape[1:2]), paddle.ones(shape[1:2])
    y = F.batch_norm(x, mean, variance, scale, bias, training=True)
    y.backward(dy)
    return {
        "y": y,
        "running_mean": mean,
        "running_variance": variance,
        "dx": x.grad,
        "dscale": scale.grad,
        "dbias": bias.grad,
        "y_eval": F.batch_norm(x, mean, variance, scale, bias, training=False),
    }


def softmax(case):
    x = leaf(operand(case["seed"], case["shape"], case["dtype"], 1))
    y = F.softmax(x)
    y.backward(tensor(operand(case["seed"] + 1, case["shape"], case["dtype"])))
    return {"y": y, "log": F.log_softmax(x), "dx": x.grad}


def flash_attention(case):
    """The card's tensors were (batch, head, position, width)."""
    arrays = [operand(case["seed"] + i, case["shape"], case["dtype"]) for i in range(4)]
    q, k, v, dy = (leaf(x.swapaxes(1, 2)) for x in arrays)
    y = F.scaled_dot_product_attention(q, k, v, is_causal=case["causal"])
    y.backward(dy.detach())
    results = {"y": y, "dq": q.grad, "dk": k.grad, "dv": v.grad}
    return {name: x.transpose([0, 2, 1, 3]) for name, x in results.items()}


REPLAYS = {
    "flash_attention": flash_attention,
    "conv2d": conv2d,
    "batch_norm": batch_norm,
    "softmax": softmax,
}
