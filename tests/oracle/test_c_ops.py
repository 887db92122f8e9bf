"""Each `_C_ops` function, called alike on simamp and on real Paddle."""

import ast
import inspect
import os

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.paddle.c_ops_calls import CALLS
from tests.support import ROOT, run_simamp, write

COMPARED = [call for call in CALLS if call.compare != "nothing"]


def assert_alike(ours, theirs, values):
    if isinstance(ours, list | tuple):
        assert type(ours) is type(theirs)
        for our_item, their_item in zip(ours, theirs, strict=True):
            assert_alike(our_item, their_item, values)
    elif isinstance(ours, paddle.Tensor):
        assert (ours.shape, str(ours.dtype)) == (theirs.shape, str(theirs.dtype))
        if values:
            np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=2e-5, atol=5e-6)


@pytest.mark.parametrize("call", COMPARED, ids=lambda call: call.name)
def test_call_gives_and_writes_what_paddle_does(real, call):
    with simamp.simulate("cpu"):
        result, arguments = call.run(paddle)
    real_result, real_arguments = call.run(real)
    assert isinstance(result, paddle.Tensor | list | tuple)
    assert_alike(result, real_result, call.compare == "values")
    assert_alike(arguments, real_arguments, call.compare == "values")


def test_every_name_is_one_of_paddles(real):
    for module in ("_C_ops", "_legacy_C_ops"):
        ours = set(getattr(paddle, module).__all__) - {"fused_gemm_epilogue"}  # Cards' builds only.
        assert ours <= set(getattr(real, module).__all__)


def test_parameters_are_those_of_paddles_stubs(wheel):
    """Also for the ops that the CPU wheel cannot run. Only public signatures fix the names."""
    stubs = ast.parse((wheel / "_typing/libs/libpaddle/eager/ops/__init__.pyi").read_text())
    compared = 0
    for stub in stubs.body:
        if getattr(stub, "name", "") not in paddle._C_ops.__all__ or stub.args.vararg:
            continue
        parameters = inspect.signature(getattr(paddle._C_ops, stub.name)).parameters.values()
        ours = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        theirs = [argument.arg for argument in stub.args.args]
        if "name" in theirs:
            assert ours == theirs, stub.name
        elif "interp" not in stub.name:  # Their stubs leave out `scale`.
            assert len([name for name in ours if name != "name"]) == len(theirs), stub.name
        compared += 1
    assert compared > 100


EVERY_SAMPLE = """
    import paddle
    from tests.ops.samples import SAMPLES

    for sample in SAMPLES:
        # Paddle's attention makes its causal mask with other ops than ours does.
        if sample.name != "attention":
            with paddle.amp.auto_cast():
                sample.results(paddle, *map(paddle.to_tensor, sample.arrays()))
    init = paddle.nn.initializer
    for initializer in (
        init.Constant(2), init.Assign([[0.1, 0.2]]), init.Uniform(), init.Normal(),
        init.TruncatedNormal(), init.XavierNormal(), init.XavierUniform(), init.KaimingNormal(),
        init.KaimingUniform(),
    ):
        paddle.create_parameter([1, 2], "float32", default_initializer=initializer)
"""


def test_paddles_own_nn_emits_the_events_that_ours_does(real, tmp_path):
    write(tmp_path / "samples.py", EVERY_SAMPLE)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}}
    recorded = run_simamp("record", "samples.py", "--device", "a100", **options)
    assert recorded.returncode == 0, recorded.stderr
    checked = run_simamp("check", "--prefer-source", "paddle.nn", **options)
    assert checked.returncode == 0, checked.stdout + checked.stderr
