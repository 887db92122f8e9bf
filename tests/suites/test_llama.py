"""PaddleNLP's Trainer, unedited. The script fails unless it learns, and resumes in every bit.

`tools/suites.py` runs every layout, and PaddleFormers too.
"""

import os
import shutil

import pytest

from tests.suites import llama
from tests.support import run_simamp

pytestmark = pytest.mark.suites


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


def test_tensor_parallelism_with_sharding(tmp_path):
    arguments = llama.arguments("paddlenlp", "tensor-sharding", "a100")
    assert succeeds(tmp_path, "run", *arguments, "--dtypes", "float16").count("losses:") == 4
    checkpoint = tmp_path / "out/a100/float16/resumed/checkpoint-4"
    assert len(list(checkpoint.glob("optimizer.tp*_shard*.pdopt"))) == 4
