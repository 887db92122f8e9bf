"""`h100` against the card's own results for operands whose products cancel."""

import csv
from pathlib import Path

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.h100_inputs import fingerprint_operands

with (Path(__file__).parents[1] / "data/h100/fingerprints.csv").open() as file:
    ROWS = list(csv.DictReader(file))


def tensor(array):
    return paddle.to_tensor(array.astype("float32")).astype(array.dtype.name)


def fingerprint(row):
    batch, m, k, n = (int(row[name]) for name in ("batch", "m", "k", "n"))
    a, b, bias = fingerprint_operands(k, row["dtype"])
    a, b, bias = a[np.arange(m) % 4], b[:, np.arange(n) % 4], bias[np.arange(n) % 4]
    if row["mode"] == "linear":
        result = paddle.nn.functional.linear(tensor(a), tensor(b), tensor(bias))
    else:
        turned = [letter == "T" for letter in row["mode"]]
        stored = [x.T if turn else x for x, turn in zip((a, b), turned, strict=True)]
        x, y = (tensor(np.stack([x] * batch) if batch > 1 else x) for x in stored)
        result = paddle.matmul(x, y, *turned)
    corner = result.numpy().reshape(batch, m, n)[-1, :4, :4].ravel()
    return " ".join(f"{word:x}" for word in corner.view(f"u{corner.itemsize}"))


@pytest.mark.parametrize("mode", ["NN", "NT", "TN", "linear"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_every_family_of_kernels_gives_the_cards_bits(dtype, mode):
    rows = [row for row in ROWS if (row["dtype"], row["mode"]) == (dtype, mode)]
    assert len(rows) > 10
    with simamp.simulate("h100"):
        assert [row for row in rows if fingerprint(row) != row["fingerprint"]] == []
