"""The registry, and the ops whose shapes depend on values."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.engine.op import UNKNOWN, Gradient, Op
from simamp.golden.recorder import Recorder
from simamp.golden.store import new_header
from simamp.ops import OPS
from simamp.ops.binary import ADD
from simamp.ops.interpolation import Interpolate
from simamp.ops.layout import Reshape, Triangle
from simamp.ops.reductions import Mean, MeanAll
from tests.ops.samples import SAMPLES
from tests.support import op_events


def test_an_op_has_each_of_its_names():
    assert ADD.names == ("elementwise_add", "add", "elementwise_add", "add")
    assert (Mean().names.phi, MeanAll().names.phi) == ("mean", "mean_all")
    gradient = Gradient(Reshape((1,)), (True,))
    assert gradient.names == ("reshape_grad", "reshape_grad", "reshape2_grad", None)


def test_an_op_whose_label_varies_is_registered_under_each():
    assert OPS["tril"].kind is OPS["triu"].kind is Triangle
    assert OPS["nearest_interp_v2"].kind is OPS["bicubic_interp_v2"].kind is Interpolate
    assert OPS["nearest_interp_v2"].names.phi == "nearest_interp"


def test_every_op_has_the_entry_that_it_declares():
    declared = {entry.names.c_ops for entry in OPS.values()} - {None}
    assert declared <= set(vars(paddle._C_ops))


def test_a_name_is_declared_once():
    with pytest.raises(TypeError, match="already declares the op softmax"):

        class Again(Op):
            name = "softmax"


def test_an_op_that_a_function_declared_can_be_pickled():
    assert pickle.loads(pickle.dumps(ADD)) == ADD


def test_only_the_ops_that_say_so_have_unknown_dimensions():
    with op_events() as events:
        for sample in SAMPLES:
            sample.results(paddle, *map(paddle.to_tensor, sample.arrays()))
    for event in events:
        shapes = [spec.shape for spec in event.op.specs(event.inputs) if spec is not None]
        assert any(UNKNOWN in shape for shape in shapes) == event.op.shape_depends_on_values


def recorded_ops(program, device="a100@1"):
    lines = io.BytesIO()
    with simamp.simulate(device) as machine:
        x = paddle.to_tensor(np.float32([[0, 2], [3, 0]]))
        with machine.listening(Recorder(lines, new_header(machine.device, Path(), seed=0))):
            program(x)
    return [json.loads(line).get("op") for line in lines.getvalue().splitlines()[1:]]


def test_nonzero_adds_no_line_to_a_recording_of_the_first_composition():
    assert recorded_ops(paddle.nonzero) == ["cast"]
    assert recorded_ops(lambda x: paddle.nonzero(x, as_tuple=True)) == ["cast"]


def test_nonzero_is_recorded_from_the_composition_that_it_declares():
    assert recorded_ops(paddle.nonzero, "a100@2") == ["where_index"]
    assert recorded_ops(lambda x: x.nonzero(True), "a100@2") == ["where_index", "slice", "slice"]


def test_statistics_count_nonzero_although_it_is_not_recorded(capsys):
    with paddle.amp.debugging.collect_operator_stats():
        paddle.nonzero(paddle.to_tensor([True, False]))
    assert "where_index" in capsys.readouterr().out


def test_unique_keeps_every_nan_and_the_first_zero():
    values, first = paddle.to_tensor([np.nan, -0.0, 0.0, np.nan, -1]).unique(return_index=True)
    assert repr(values.tolist()) == "[-1.0, -0.0, nan, nan]"
    assert first.tolist() == [4, 1, 0, 3]


def test_unique_of_nothing():
    results = paddle.unique(paddle.zeros([0, 3]), True, True, True)
    assert [x.shape for x in results] == [[0, 3], [0], [0], [0]]


def test_a_program_has_a_dynamic_dimension_where_the_values_decide():
    with simamp.simulate("a100"):
        paddle.enable_static()
        x = paddle.static.data("x", [-1, 2])
        results = [paddle.nonzero(x), paddle.unique(x), x[x > 0]]
        assert [result.shape for result in results] == [[-1, 2], [-1], [-1]]
        fed = {"x": np.float32([[0, 3], [2, 3]])}
        fetched = paddle.static.Executor().run(feed=fed, fetch_list=results)
    assert [x.tolist() for x in fetched] == [[[0, 1], [1, 0], [1, 1]], [0, 2, 3], [3, 2, 3]]
