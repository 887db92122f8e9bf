"""Paddle's own pipeline schedules, against the same model on a single card."""

import functools
import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import simamp
from simamp.loading.alias import paddle_alias
from tests.support import ROOT

HERE = Path(__file__).parent
CLIP = 0.3
OVERFLOW = {"level": "O2", "main_grad": True, "tied": True, "overflow_on": 1}

#: The arguments of `train` in train.py, by the number of ranks.
RUNS = {
    2: {
        "tied": {"tied": True, "seg_method": "uniform"},
        "uneven": {"seg_method": [0, 1], "delay_scale_loss": True, "use_batch_p2p_comm": False},
        "O1": {"level": "O1", "clip": CLIP},
        "O2": {"level": "O2", "clip": CLIP},
        "O2 recomputed": {"level": "O2", "clip": CLIP, "recompute": 1},
        "O2 bfloat16": {"level": "O2", "dtype": "bfloat16", "main_grad": True, "clip": CLIP},
        "overflow at O1": {"level": "O1", "overflow_on": 0},
    },
    4: {
        "1F1B": {"stages": 4, "micro_batches": 4, "clip": CLIP},
        "interleaved": {"stages": 4, "chunks": 2, "micro_batches": 8},
        "FThenB": {"stages": 4, "chunks": 2, "micro_batches": 4},
        "with data": {"data": 2, "clip": CLIP},
        "with tensor": {"tensor": 2, "clip": CLIP},
        "overflow in 4 stages": {"stages": 4, **OVERFLOW},
        "overflow with data": {"data": 2, **OVERFLOW},
        "overflow with tensor": {"tensor": 2, **OVERFLOW},
    },
}
CASES = RUNS[2] | RUNS[4]
OVERFLOWS = [name for name, case in CASES.items() if "overflow_on" in case]


@functools.cache
def single_card_losses(*settings):
    with simamp.simulate("a100"), paddle_alias():
        return runpy.run_path(str(HERE / "tiny_model.py"))["single_card_losses"](*settings)


def run_all():
    """For each case, what each rank saw."""
    seen = {}
    for ranks, cases in RUNS.items():
        script, args = HERE / "train.py", [json.dumps(cases)]
        outputs = simamp.run_ranks(script, ranks, device="a100", args=args, strict=True)
        by_rank = [json.loads(output.splitlines()[-1]) for output in outputs]
        seen |= {name: [rank[name] for rank in by_rank] for name in cases}
    return seen


# One test, since each worker of a parallel session would start the ranks anew.
@pytest.mark.slow
def test_pipelines_train_as_a_single_card_does():
    results = run_all()
    for name in CASES:
        (assert_all_skip if name in OVERFLOWS else assert_same_curve)(name, results[name])
    assert results["O2 recomputed"] == results["O2"]
    assert [results[name][0]["schedule"] for name in ("1F1B", "interleaved", "FThenB")] == [
        "PipelineParallel",
        "PipelineParallelWithInterleave",
        "PipelineParallelWithInterleaveFthenB",
    ]


def assert_same_curve(name, ranks):
    case = CASES[name]
    rounding = 1e-6 if "level" not in case else 1e-2 if "dtype" in case else 1e-3
    # Each replica reports the loss of its share of the batch.
    losses = np.mean([rank["losses"] for rank in ranks], axis=0)
    blocks = case.get("stages", 2) * case.get("chunks", 1)
    expected = single_card_losses(blocks, case.get("tied", False), case.get("clip"))
    np.testing.assert_allclose(losses, expected, rtol=rounding, err_msg=name)


def assert_all_skip(name, ranks):
    for rank in ranks:
        before, during, after = rank["weights"]
        assert before == during != after, name
        assert rank["scales"] == [64, 32, 32], name


@pytest.mark.slow
def test_clipping_and_tying_each_move_the_single_cards_curve():
    plain = single_card_losses(2, False, None)
    for other in (single_card_losses(2, True, None), single_card_losses(2, False, CLIP)):
        assert not np.allclose(other, plain, rtol=1e-2)


def test_the_examples_recording_keys_each_stage_by_its_own_layers():
    golden = ROOT / "golden-borrowed/hybrid_parallel_o2_float16/a100.jsonl"
    lines = list(map(json.loads, golden.read_text().splitlines()))

    def keys(op, rank):
        found = (line for line in lines if (line.get("op"), line.get("rank", 0)) == (op, rank))
        return {(line["step"], line["phase"], line.get("layer")) for line in found}

    for rank, stage, receiving in ((0, 0, "backward"), (3, 1, "forward")):
        block = f"PipelineLayer.{stage}"
        assert keys("relu", rank) == {(step, "forward", block) for step in (0, 1)}
        assert keys("relu_grad", rank) == {(step, "backward", block) for step in (0, 1)}
        assert keys("p_recv", rank) == {(step, receiving, None) for step in (0, 1)}
