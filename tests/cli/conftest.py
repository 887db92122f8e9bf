import shlex

import pytest

from simamp.cli import main
from tests.support import write

TRAIN = """
import random, sys
import numpy as np
import paddle
x = paddle.to_tensor(np.random.rand(3, 40) + random.random() + len(sys.argv), "float32")
print(float(paddle.matmul(x, x, transpose_y=True).sum()))
"""


@pytest.fixture
def simamp(tmp_path, monkeypatch, capfd):
    """Runs a command in a folder that holds train.py, and gives its status and its output."""
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "train.py", TRAIN)

    def command(line):
        status = main(shlex.split(line))
        return status, "".join(capfd.readouterr())

    return command
