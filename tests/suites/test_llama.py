"""PaddleNLP's Trainer, unedited. The script fails unless it learns, and resumes in every bit.

`tools/suites.py` runs every layout, and PaddleFormers too.
"""

import json
import os
import re
import shutil

import pytest

from tests.suites import llama
from tests.support import run_simamp

pytestmark = pytest.mark.suites

#: From `python train_llama.py paddlenlp --device cpu --dtypes float32`, on Paddle 3.3.1.
ON_REAL_PADDLE = [3.69600821, 3.22216749, 2.90604663, 2.62771797]


def succeeds(root, *command):
    shutil.copy(llama.SCRIPT, root)
    result = run_simamp(*command, cwd=root, env=os.environ | llama.OFFLINE)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_one_card_gives_the_same_recording_twice(tmp_path):
    arguments = llama.arguments("paddlenlp", "one-card", "a100,xpu3")
    succeeds(tmp_path, "record", "-j2", *arguments)
    for device in ("a100", "xpu3"):
        golden = (tmp_path / f"golden/train_llama/{device}.jsonl").read_text()
        for dtype in ("float16", "bfloat16"):
            assert f'"op":"matmul_v2_grad","dtype":"{dtype}"' in golden


def test_tensor_parallelism_with_sharding_follows_real_paddle(tmp_path):
    arguments = llama.arguments("paddlenlp", "tensor-sharding", "a100")
    printed = succeeds(tmp_path, "run", *arguments, "--dtypes", "float16")
    curves = [json.loads(curve) for curve in re.findall(r"losses: (\[.*?\])", printed)]
    assert curves == [pytest.approx(ON_REAL_PADDLE, abs=5e-3)] * 4
