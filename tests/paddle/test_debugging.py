import openpyxl
import pytest

import simamp
from simamp import paddle
from simamp.paddle.amp import debugging


def test_operator_statistics(capsys):
    conv, x = paddle.nn.Conv2D(3, 2, 3), paddle.rand([1, 3, 4, 4])
    with debugging.collect_operator_stats(), paddle.amp.auto_cast():
        conv(x)
    counts = {
        "cast": "0,0,2,0",
        "conv2d": "1,0,0,0",
        "reshape": "0,0,1,0",
        "elementwise_add": "0,0,1,0",
    }
    assert paddle.base.core.get_low_precision_op_list() == counts | {"cast": "1,0,2,0"}
    assert "op count: 4" in capsys.readouterr().out


def test_the_checker_stops_at_the_op_unless_that_is_skipped():
    debugging.enable_tensor_checker(debugging.TensorCheckerConfig(True, skipped_op_list=["log"]))
    infinite = paddle.log(paddle.zeros([2]))
    with pytest.raises(
        RuntimeError, match=r"num_nan=0, num_inf=2, num_zero=0\) in \[device=gpu:0, op=add"
    ):
        infinite + infinite
    debugging.disable_tensor_checker()
    assert paddle.isinf(infinite + infinite).all()


def test_only_the_decorated_layer_is_checked_forward_and_backward():
    class Root(paddle.nn.Layer):
        @debugging.check_layer_numerics
        def forward(self, x):
            return x.sqrt()

    result = Root()(paddle.zeros([1]))
    assert paddle.log(result).item() == float("-inf")
    with pytest.raises(RuntimeError, match="op=sqrt_grad"):
        result.backward()


def test_the_step_count_belongs_to_the_machine():
    config = debugging.TensorCheckerConfig(True, debug_step=[0, 2])
    assert [config.update_and_check_step_id() for _ in range(3)] == [True, True, False]
    assert debugging.TensorCheckerConfig.current_step_id == 2
    with simamp.simulate():
        assert debugging.TensorCheckerConfig.current_step_id == 0


def test_compare_accuracy_marks_the_overflow_and_keeps_names_as_text(tmp_path):
    for dtype in ("float32", "float16"):
        x = paddle.to_tensor([300.0, 1.0], dtype)
        debugging.enable_tensor_checker(
            debugging.TensorCheckerConfig(
                True, debugging.DebugMode.CHECK_ALL, str(tmp_path / dtype)
            )
        )
        (x + x) * x
        debugging.disable_tensor_checker()
        log = tmp_path / dtype / "worker_gpu.0.log"
        log.write_text(log.read_text().replace("tensor=,", "tensor==1+1,"))
    debugging.compare_accuracy(tmp_path / "float32", tmp_path / "float16", tmp_path / "out.xlsx")
    add, multiply = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=3)
    assert [cell.value for cell in add[:6]] == ["add", "=1+1#0", 2, "0", "fp32", "600.000000"]
    assert [cell.value for cell in multiply[:4]] == ["multiply", "=1+1#0", 2, "1"]
    assert add[1].data_type == "s"
