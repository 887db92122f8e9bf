"""Paddle's own sharding, borrowed: each way of training against the same on one card."""

import json
from pathlib import Path

import numpy as np
import pytest

import simamp
from simamp import paddle

pytestmark = pytest.mark.oracle

#: By ranks. On four, sharding is 2 and data parallelism is 2.
SOUND = {
    2: [
        "os,clip",
        "os_g,float16,overflow,clip",
        "os_g,bfloat16,O2,main_grad,clip",
        "os_g,float16,O2,no_norm",
        "os_g,float16,O2,no_norm,offload,unscaled",
        "p_g_os,adamw",
        "p_g_os,float16,O2,overflow,clip",
        "p_g_os,bfloat16,O2,main_grad",
        "p_g_os,float16,O2,offload",
        "fleet,tensor_fusion,comm_overlap,main_grad",
        "fleet,split_param,main_grad,release_gradients,clip",
        "fleet,split_param,main_grad,float16,O2,overflow,clip,zero_padding",
    ],
    4: [
        "os_g,main_grad,roomy",
        "p_g_os,clip",
        "fleet,clip",
        "fleet,float16,O2,overflow",
        "fleet,split_param,main_grad,slices_first",
    ],
}
#: Faults of Paddle 3.3.1's Python, as the manual lists them. Each is a word from a sound way.
FAULTY = {
    2: [
        "os_g,float16,O2",
        "os_g,float16,O2,no_norm,offload",
        "fleet,split_param,main_grad,float16,O2,overflow,clip",
    ],
    4: ["os_g,main_grad", "fleet,split_param,main_grad"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sharded")


@pytest.fixture(scope="module")
def results(folder):
    def run(ranks):
        args = [str(folder), *SOUND[ranks], *FAULTY[ranks]]
        outputs = simamp.run_ranks(Path(__file__).with_name("training.py"), ranks, args=args)
        return [json.loads(output.splitlines()[-1]) for output in outputs]

    return {ranks: run(ranks) for ranks in SOUND}


def each(ways):
    return pytest.mark.parametrize(("ranks", "way"), [(n, way) for n in ways for way in ways[n]])


def tolerance(way):
    return 4e-3 if "bfloat16" in way else 1e-3 if "float16" in way else 1e-6


@each(SOUND)
def test_sharded_training_follows_one_card(results, ranks, way):
    alone, sharded = results[ranks][0]["alone"][way], [x["sharded"][way] for x in results[ranks]]
    losses = np.mean([x["losses"] for x in sharded], axis=0)
    np.testing.assert_allclose(losses, alone["losses"], rtol=0, atol=tolerance(way))
    np.testing.assert_allclose(sharded[0]["weights"], alone["weights"], rtol=0, atol=tolerance(way))
    assert all(x["weights"] == sharded[0]["weights"] for x in sharded)
    assert all(x["scale"] == (32 if "overflow" in way else alone["scale"]) for x in sharded)


@each(FAULTY)
def test_paddles_own_faults_show(results, ranks, way):
    alone, sharded = (results[ranks][0][key][way]["weights"] for key in ("alone", "sharded"))
    assert not np.allclose(sharded, alone, rtol=0, atol=tolerance(way))


@pytest.mark.parametrize("ranks", SOUND)
def test_main_grad_is_averaged_once_over_micro_steps(results, ranks):
    """Paddle pull request 59142: stage 2 must give the sum of the micro-steps, over the ranks."""
    assert [x["accumulated"] for x in results[ranks]] == [-3] * ranks


def test_each_rank_saves_only_its_slice_of_the_optimizers_state(results, folder):
    for rank in range(2):
        state = paddle.load(str(folder / f"p_g_os-adamw-{rank}" / "model.pdopt"))
        slices = [x.shape for name, x in state.items() if "slice@" in name and "moment1" in name]
        assert slices == [[160]] * 2  # Half of 300 weights, padded to 256 bytes.
