"""Two pipeline stages, against real Paddle's on gloo."""

import json

import numpy as np

import simamp
from tests.oracle.gloo import run_on_gloo
from tests.support import ROOT, write

SCRIPT = f"""
import sys
import paddle

if not hasattr(paddle.distributed.ParallelEnv(), "device_id"):
    paddle.distributed.ParallelEnv.device_id = 0  # PipelineLayer reads it, and a CPU has none.
sys.path.insert(0, {str(ROOT / "tests/pipeline")!r})
import train
"""


def test_a_tied_and_clipped_pipeline_trains_as_paddles(real, tmp_path):
    """No single card does: Paddle counts a tied weight's gradient in the norm once a stage."""
    # gloo has no batched sends.
    args = [json.dumps({"case": {"tied": True, "clip": 0.3, "use_batch_p2p_comm": False}})]
    script = write(tmp_path / "script.py", SCRIPT)
    ours, paddles = (
        [json.loads(output.splitlines()[-1])["case"]["losses"] for output in outputs]
        for outputs in (
            simamp.run_ranks(script, 2, device="a100", args=args, strict=True),
            run_on_gloo(script, 2, args),
        )
    )
    np.testing.assert_allclose(ours, paddles, rtol=1e-6)
