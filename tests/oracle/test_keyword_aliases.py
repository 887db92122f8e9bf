import inspect

import numpy as np
import pytest

from simamp import paddle
from simamp.framework.keyword_aliases import aliases_by_function

PLAIN = {
    "axis": 0, "chunks": 2, "epsilon": 1e-3, "fill_value": 1, "k": 1, "normalized_shape": 2,
    "num": 3, "num_classes": 2, "num_columns": 3, "num_rows": 2, "output_size": 1, "p": 2,
    "pad": [1, 1, 1, 1], "perm": [1, 0], "repeat_times": [1, 2], "shape": [2, 2], "shifts": 1,
    "repeats": 2, "start": 0, "start_axis": 0, "stop": 1, "stop_axis": 1,
}  # fmt: skip
RANDOM = {"empty", "multinomial", "empty_like", "normal", "rand", "randn", "F.dropout"}


def argument(p, path, keyword):
    x = p.to_tensor([[1.0, 2.0], [4.0, 3.0]])
    indices = p.to_tensor([1, 0])
    if keyword in PLAIN:
        return PLAIN[keyword]
    if keyword in ("index", "label") or (keyword == "x" and path in ("F.one_hot", "F.embedding")):
        return indices
    if keyword == "indices":
        return p.stack([indices, indices])
    if keyword in ("mask", "condition") or path.startswith(("bitwise", "logical", "all", "any")):
        return x > 2
    if path in ("cat", "concat", "stack"):
        return [x, x + 1]
    if path.endswith(("2d", "interpolate")):
        return x.reshape([1, 1, 2, 2])
    if path.endswith(("bmm", "1d")):
        return x.reshape([1, 2, 2])
    return x.t() if keyword == "y" else x


def function_at(p, path):
    return getattr(p.nn.functional if path.startswith("F.") else p, path.removeprefix("F."))


@pytest.mark.parametrize(("path", "aliases"), aliases_by_function().items())
def test_an_alias_means_what_it_does_in_paddle(real, path, aliases):
    parameters = inspect.signature(function_at(paddle, path)).parameters.values()
    required = [q.name for q in parameters if q.default is q.empty and q.kind != q.VAR_POSITIONAL]

    def result(p, alias, keyword):
        given = {name: argument(p, path, name) for name in {*required, *aliases.values()}}
        if path == "F.interpolate":
            given["scale_factor"] = 2
        given[alias] = given.pop(keyword)
        value = function_at(p, path)(**given)
        return np.array(value[0] if isinstance(value, list | tuple) else value, np.float64)

    for alias, keyword in aliases.items():
        ours, theirs = result(paddle, alias, keyword), result(real, alias, keyword)
        assert ours.shape == theirs.shape
        assert path in RANDOM or ours == pytest.approx(theirs, rel=1e-5, nan_ok=True)
