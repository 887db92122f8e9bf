"""The exchanges around `sync_batch_norm`'s kernels: one all-reduce forward, and one backward."""

from simamp.arithmetic.formats import Array
from simamp.device import Device
from simamp.engine.execute import execute
from simamp.engine.tape import Edge, Flows, Node, OpNode, Pass
from simamp.framework.collectives import Ring
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor, run
from simamp.ops.sync_batch_norm import ChannelTotals, SyncBatchNorm


def normalize_across_ranks(op: SyncBatchNorm, x: Tensor, *others: Tensor | None) -> list[Tensor]:
    """`others` are the scale, the bias and the running statistics."""
    totals = _totals(op, x._place, x._array, x._array, None)
    results = run.outputs(op, x, *others, totals, None)
    if (edge := results[0]._edge) is not None:
        assert isinstance(edge.node, OpNode)
        results[0]._edge = Edge(_SharingTotals(op, edge.node))
    return results


def _totals(op: SyncBatchNorm, place: Device, *inputs: Array | None) -> Tensor:
    summing = ChannelTotals(channels_last=op.channels_last)
    (own,) = execute(current_machine(), place, summing, inputs)
    assert own is not None
    Ring.of_all().all_reduce(totals := Tensor._of(own, place), "sum").wait()
    return totals


class _SharingTotals(Node):
    """Gives the op's own node its last input, which only backward can know."""

    def __init__(self, op: SyncBatchNorm, inner: OpNode) -> None:
        self._op, self._inner = op, inner
        self.edges, self.place, self.layer = inner.edges, inner.place, inner.layer

    def name(self) -> str:
        return self._inner.name()

    def gradients(self, walk: Pass, dys: Flows, wanted: tuple[bool, ...]) -> Flows:
        if walk.is_taped:
            lacks("the second gradient of sync_batch_norm")
        if (dy := dys[0]) is not None and not self._inner.is_released:
            inputs, outputs = self._inner.saved[:6], self._inner.saved[7:]
            totals = _totals(self._op, self.place, dy.array, inputs[0], outputs[3])
            self._inner.saved = (*inputs, totals._array, *outputs)
        return self._inner.gradients(walk, dys, wanted)

    def release(self) -> None:
        super().release()
        self._inner.release()
