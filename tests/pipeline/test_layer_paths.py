import pytest

import simamp
from simamp import paddle
from tests.support import op_events


class Again(paddle.autograd.PyLayer):
    """Runs its layer anew for the gradient, as recompute does."""

    @staticmethod
    def forward(context, layer, x):
        context.layer, context.x = layer, x.detach()
        return layer(x)

    @staticmethod
    def backward(context, dy):
        return dy * context.layer(context.x)


class Stage(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.blocks = paddle.nn.LayerList([paddle.nn.Tanh()])

    def forward(self, x):
        return Again.apply(self.blocks[0], x)


@pytest.mark.parametrize(("device", "path"), [("a100", "Stage.blocks.0"), ("a100@1", "Stage.Tanh")])
def test_a_layer_that_is_run_again_keeps_its_path_from_revision_2_on(device, path):
    with simamp.simulate(device), op_events() as events:
        Stage()(paddle.to_tensor([1.0], stop_gradient=False)).backward()
    keys = [(event.key.phase, event.key.layer) for event in events if event.op.label == "tanh"]
    assert keys == [("forward", "Stage.blocks.0"), ("backward", path)]
