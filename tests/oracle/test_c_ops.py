"""Each `_C_ops` function, called alike on simamp and on real Paddle."""

import ast
import inspect

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.paddle.c_ops_calls import CALLS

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
        assert set(getattr(paddle, module).__all__) <= set(getattr(real, module).__all__)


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
        elif not stub.name.endswith("_interp"):  # Their stubs leave out `scale`.
            assert len([name for name in ours if name != "name"]) == len(theirs), stub.name
        compared += 1
    assert compared > 100
