"""Seeded combinations of each function's arguments: values and gradients against real Paddle."""

import random
from typing import NamedTuple

import numpy as np
import pytest

import simamp
from simamp import paddle

pytestmark = pytest.mark.filterwarnings("ignore")
COMBINATIONS = 40
FIXED = {"label", "running_mean", "running_var", "prior_dist"}


class T(NamedTuple):
    """A tensor: normal values, probabilities, booleans, or whole numbers below `kind`."""

    shape: tuple
    kind: object = "normal"

    def values(self, rng):
        if isinstance(self.kind, int):
            return rng.integers(0, self.kind, self.shape)
        x = rng.standard_normal(self.shape, np.float32)
        return {"normal": x, "probability": 1 / (1 + np.exp(x)), "bool": x > 0}[self.kind]


BOTH, AXIS, AXES = [False, True], [0, 1, -1], [None, 0, -1, [0, 2], []]
X, IMAGE, ROWS = [T((3, 4, 5))], [T((2, 4, 7, 4))], [T((4, 3))]
SHARES = [T((4, 3), "probability")]
FORMAT = {"data_format": ["NCHW", "NHWC"]}
WINDOW = {"stride": [1, 2, [2, 1]], "padding": [0, 1, [1, 0], "SAME", "VALID", [1, 0, 0, 1]]}
POOL = {"x": IMAGE, "kernel_size": [2, 3, [3, 2]], **WINDOW, "ceil_mode": BOTH, **FORMAT}
REDUCED = {"x": X, "axis": AXES, "keepdim": BOTH}
LOSS = {"reduction": ["mean", "sum", "none"]}
# Given only one of the two, some of the CPU wheel's kernels leave out or spoil gradients.
AFFINE = {"weight": [T((4,))], "bias": [T((4,))]}
BROADCAST = {"x": [T((3, 1, 5)), T(())], "y": [T((4, 1)), T(()), T((5,))]}
#: Each function's arguments, and the values to choose among. `F.` is `nn.functional.`.
CHOICES = {
    **{
        f"F.conv2d in {groups} groups": {
            "x": IMAGE, "weight": [T((4, 4 // groups, 2, 3)), T((4, 4 // groups, 2, 1))],
            "bias": [None, T((4,))], "groups": [groups], "dilation": [1, [2, 1]],
            **WINDOW, **FORMAT,
        }
        for groups in (1, 2, 4)
    },
    "F.conv2d_transpose": {
        "x": IMAGE, "weight": [T((4, 2, 2, 3)), T((4, 1, 3, 3))], "groups": [1, 2, 4],
        "dilation": [1, [2, 1]], "output_padding": [0, 0, 1], **WINDOW, **FORMAT,
    },
    "F.max_pool2d": POOL,
    "F.avg_pool2d": {**POOL, "exclusive": BOTH, "divisor_override": [None, None, 3]},
    "F.adaptive_avg_pool2d": {"x": IMAGE, "output_size": [1, 3, [None, 2], [9, 5]], **FORMAT},
    "F.interpolate": {
        "x": IMAGE, "size": [None, [5, 9], [1, 3]], "scale_factor": [None, None, 2, [1.5, 0.6]],
        "mode": ["nearest", "bilinear", "bicubic", "area"], "align_corners": BOTH,
        "align_mode": [0, 1], **FORMAT,
    },
    "F.pad": {
        "x": IMAGE, "pad": [[1, 0, 2, 1], [1, 2], [0, 1, 1, 0, 2, 0, 0, 3]], "value": [0.0, 2.5],
        "mode": ["constant", "reflect", "replicate", "circular"], "pad_from_left_axis": BOTH,
        **FORMAT,
    },
    "F.batch_norm": {
        "x": IMAGE, "running_mean": [T((4,))], "running_var": [T((4,), "probability")], **AFFINE,
        "training": BOTH, "use_global_stats": [None, True], **FORMAT,
    },
    "F.layer_norm": {"x": IMAGE, "normalized_shape": [4, [7, 4]], "weight": [None, T((4,))]},
    "F.group_norm": {"x": IMAGE, "num_groups": [1, 2, 4], **AFFINE, **FORMAT},
    "F.instance_norm": {"x": IMAGE, **AFFINE},
    "F.normalize": {"x": X, "p": [1, 2, 3], "axis": AXIS},
    "F.softmax": {"x": X, "axis": AXIS, "dtype": [None, "float64"]},
    "F.log_softmax": {"x": X, "axis": AXIS},
    "F.softplus": {"x": X, "beta": [1, 3], "threshold": [20, 1]},
    "F.hardsigmoid": {"x": X, "slope": [0.2, 1.0], "offset": [0.5, 0.1]},
    "F.dropout": {
        "x": X, "p": [0, 0.3, 1], "training": [False], "axis": [None, 1],
        "mode": ["upscale_in_train", "downscale_in_infer"],
    },
    "F.embedding": {"x": [T((2, 5), 4)], "weight": ROWS, "padding_idx": [None, 0, -1]},
    "F.label_smooth": {"label": SHARES, "prior_dist": [None, T((1, 3), "probability")]},
    "F.cross_entropy": {
        "input": SHARES, "label": [T((4,), 3), T((4, 1), 3)], "use_softmax": BOTH,
        "weight": [None, T((3,), "probability")], "ignore_index": [-100, 1],
        "label_smoothing": [0.0, 0.0, 0.2], **LOSS,
    },
    "F.cross_entropy with soft labels": {
        "input": SHARES, "label": SHARES, "soft_label": [True], "axis": [-1, 0], **LOSS,
        "weight": [None, T((3,), "probability")], "label_smoothing": [0.0, 0.2],
        "use_softmax": BOTH,
    },
    "F.binary_cross_entropy": {"input": SHARES, "label": SHARES, "weight": [None, *ROWS], **LOSS},
    "F.binary_cross_entropy_with_logits": {
        "logit": ROWS, "label": SHARES, "weight": [None, *ROWS], "pos_weight": [None, T((3,))],
        **LOSS,
    },
    "F.smooth_l1_loss": {
        "input": ROWS, "label": ROWS, "delta": [1.0, 0.3], "is_huber": BOTH, **LOSS,
    },
    "F.l1_loss": {"input": ROWS, "label": ROWS, **LOSS},
    "F.mse_loss": {"input": ROWS, "label": [*ROWS, T((3,))], **LOSS},
    "F.scaled_dot_product_attention": {
        "query": [T((2, 3, 2, 4))], "key": [T((2, 3, 2, 4)), T((2, 3, 1, 4))],
        "value": [T((2, 3, 2, 4)), T((2, 3, 1, 4))], "attn_mask": [None, T((2, 1, 3, 3))],
        "is_causal": BOTH, "scale": [None, 0.3],
    },
    **dict.fromkeys(["sum", "mean", "prod", "max", "min", "logsumexp"], REDUCED),
    **{name: {**REDUCED, "unbiased": BOTH} for name in ("var", "std")},
    **dict.fromkeys(["add", "subtract", "multiply", "divide", "maximum", "remainder"], BROADCAST),
    "norm": {**REDUCED, "p": [None, 1, 2, 3, np.inf, -np.inf, 0, "fro"]},
    "argmax": {"x": X, "axis": [None, *AXIS], "keepdim": BOTH, "dtype": ["int32", "int64"]},
    "cumsum": {"x": X, "axis": [None, *AXIS]},
    "topk": {"x": X, "k": [1, 3], "axis": [None, *AXIS], "largest": BOTH},
    "sort": {"x": X, "axis": AXIS, "descending": BOTH},
    "matmul": {
        "x": [T((3,)), T((3, 3)), T((2, 1, 3, 3))], "y": [T((3,)), T((3, 3)), T((4, 3, 3))],
        "transpose_x": BOTH, "transpose_y": BOTH,
    },
    "scale": {"x": X, "scale": [2.0, -0.3], "bias": [0.0, 1.5], "bias_after_scale": BOTH},
    "clip": {"x": X, "min": [None, -0.5], "max": [None, 0.5]},
    "where": {"condition": [T((4, 5), "bool")], **BROADCAST},
    "roll": {"x": X, "shifts": [1, -7, [1, 2]], "axis": [None, 1, [0, 2]]},
    "tril": {"x": X, "diagonal": [0, 1, -2]},
    "tile": {"x": X, "repeat_times": [[2], [2, 1, 1, 3]]},
    "expand": {"x": [T((3, 1, 5))], "shape": [[-1, 2, -1], [2, 3, 4, 5]]},
    "squeeze": {"x": [T((1, 3, 1))], "axis": [None, 0, 1, [0, -1]]},
    "unsqueeze": {"x": X, "axis": [0, -1, [0, 2], [3, -1, 0]]},
    "flatten": {"x": [*X, T(())], "start_axis": [0, 1, -2], "stop_axis": [-1, 1]},
    "split": {"x": X, "num_or_sections": [2, [1, -1], [2, 2]], "axis": AXIS},
    "gather": {"x": X, "index": [T((4,), 3), T((2, 1), 3)], "axis": [None, *AXIS]},
    "gather_nd": {"x": X, "index": [T((4, 1), 3), T((2, 2, 3), 3), T((2,), 3)]},
    "take_along_axis": {"arr": X, "indices": [T((3, 4, 5), 3), T((1, 1, 1), 3)], "axis": AXIS},
}  # fmt: skip


def outcome(p, name, chosen):
    """The result, and the gradient of each float tensor."""
    rng = np.random.default_rng(0)
    given = {k: p.to_tensor(v.values(rng)) if isinstance(v, T) else v for k, v in chosen.items()}
    leaves = [
        x
        for key, x in given.items()
        if p.is_tensor(x) and x.dtype == p.float32 and key not in FIXED
    ]
    for leaf in leaves:
        leaf.stop_gradient = False
    home = p.nn.functional if name.startswith("F.") else p
    result = getattr(home, name.split()[0].removeprefix("F."))(**given)
    result = result[0] if isinstance(result, list | tuple) else result
    if p.is_floating_point(result) and leaves:
        weights = p.to_tensor(rng.standard_normal(tuple(result.shape)), result.dtype)
        (result * weights).sum().backward()
    return result.numpy(), *(np.zeros(0) if x.grad is None else x.grad.numpy() for x in leaves)


@pytest.mark.parametrize("name", CHOICES)
def test_arguments_mean_what_they_do_in_paddle(real, name):
    choose, compared = random.Random(0).choice, 0
    for _ in range(COMBINATIONS):
        chosen = {keyword: choose(values) for keyword, values in CHOICES[name].items()}
        try:
            expected = outcome(real, name, chosen)
        except (ValueError, AssertionError, TypeError, IndexError, RuntimeError):
            continue  # Not a valid combination.
        try:
            with simamp.simulate("cpu"):
                actual = outcome(paddle, name, chosen)
        except simamp.UnsupportedError:
            continue
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-3, 1e-4, err_msg=str(chosen), strict=True)
        compared += 1
    assert compared >= 3
