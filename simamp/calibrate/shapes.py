"""The products that a script asks its library for, and the card's plan for each."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from simamp.arithmetic.formats import BY_NAME, FLOAT32, HALVES, Array
from simamp.arithmetic.plan import Plan
from simamp.arithmetic.rounding import flush_subnormals, round_to
from simamp.calibrate.candidates import FITTED, KEPT_BACK, changed
from simamp.calibrate.collect import CORNER, SEEDS, encoded, shape_operands
from simamp.calibrate.fit import Verdict, disagreement
from simamp.calibrate.plans import PlanSearch
from simamp.calibrate.result import Outcome, Outcomes, Result, Shape
from simamp.device import Arithmetic, Device
from simamp.device.arithmetic import ProductKind
from simamp.device.gemm import Factor, Gemm, gemm_of
from simamp.device.plans import shape_key
from simamp.device.products import chain_of
from simamp.engine.events import Event, OpEvent
from simamp.engine.op import Gradient
from simamp.ops.products import Einsum, Linear, Matmul


def shapes_of(event: Event) -> list[Shape]:
    """Found by running the op's own formula on an arithmetic that only takes notes."""
    if not isinstance(event, OpEvent) or event.dtype not in HALVES | {FLOAT32}:
        return []
    op = event.op.of if isinstance(event.op, Gradient) else event.op
    if not (isinstance(op, Matmul | Linear | Einsum) or op.label == "addmm"):
        return []
    calls: list[Gemm] = []

    class Noting(Arithmetic):
        def product(
            self, kind: ProductKind, a: Array, b: Array, *, asked: Gemm | None = None, **_: object
        ) -> Array:
            calls.append(asked or gemm_of(Factor(a.shape), Factor(b.shape)))
            batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
            return np.zeros((*batch, a.shape[-2], b.shape[-1]), FLOAT32)

    with np.errstate(all="ignore"):
        event.op.run(Noting(event.device, event.dtype), event.inputs)
    # A build without the fused Linear asks for a plain product.
    calls += [call._replace(layout="NN") for call in calls if call.layout == "linear"]
    return [(event.dtype.name, *call) for call in calls if 0 not in call]  # type: ignore[misc]


def fit_shapes(device: Device, result: Result, verdict: Verdict) -> Device:
    """A plan is listed only if it also gives the result that was kept back."""
    cases = [
        _Case(shape, seen)
        for shape, seen in result.shapes
        if shape[1] != "linear" or device.paddle.backend.fused_linear
    ]
    needs_plans = device.hardware.products.plans or any(c.why_unexplained(device) for c in cases)
    found = (case.plan_on(device) for case in cases) if needs_plans else ()
    device = changed(device, {"hardware.products.shapes": dict(filter(None, found))})
    for case in cases:
        if why := case.why_unexplained(device):
            verdict.unexplained[f"product {case.dtype} {case.gemm}"] = why
        else:
            verdict.confirmed += case.seen[KEPT_BACK].error is None
    return device


class _Case:
    """One shape. Only its corner is computed, whatever sizes the result claims."""

    def __init__(self, shape: Shape, seen: Outcomes) -> None:
        self.dtype, self.gemm, self.seen = shape[0], Gemm(*shape[1:]), seen
        self._rows, self._columns = min(self.gemm.m, CORNER), min(self.gemm.n, CORNER)

    def why_unexplained(self, device: Device) -> str:
        reasons = (disagreement(x, self._on(device, i), i) for i, x in enumerate(self.seen))
        return next(filter(None, reasons), "")

    def plan_on(self, device: Device) -> tuple[str, str] | None:
        """Its entry in the descriptor."""
        compute, seen = getattr(device.paddle.matmul, self.dtype), self.seen[FITTED]
        if compute in ("int16", "none") or len(seen.values) != self._rows * self._columns:
            return None
        key = shape_key(compute, self.gemm)
        for plan in self._likely_plans(device, compute):
            candidate = changed(device, {"hardware.products.shapes": {key: str(plan)}})
            if seen.agrees_with(self._on(candidate, FITTED)):
                return None if self.why_unexplained(candidate) else (key, str(plan))
        return None

    def _likely_plans(self, device: Device, compute: str) -> Iterator[Plan]:
        if listed := device.plans.choose(compute, self.gemm).plan:
            yield listed
        steps = (16, 8, 1) if compute in device.hardware.matrix_unit.step else (1,)
        chain = partial(chain_of, device, BY_NAME[self.dtype])
        search = PlanSearch(*self._operands(FITTED), BY_NAME[self.dtype], chain, steps)
        yield from search.fitting(self.seen[FITTED].values.reshape(self._rows, self._columns))

    def _operands(self, which: int) -> tuple[Array, Array, Array | None]:
        a, b, bias = shape_operands(SEEDS[which], self.dtype, self.gemm.k)
        bias = bias[: self._columns] if self.gemm.layout == "linear" else None
        return a[: self._rows], b[:, : self._columns], bias

    def _on(self, device: Device, which: int) -> Outcome:
        a, b, bias = self._operands(which)
        if self.gemm.batch > 1:
            a, b = a[None], b[None]
        on = Arithmetic(device, BY_NAME[self.dtype])
        try:
            with np.errstate(all="ignore"):
                product = on.product("matmul", a, b, bias=bias, asked=self.gemm)
        except (ValueError, NotImplementedError) as error:
            return Outcome(error=str(error))
        product = round_to(product, on.dtype)
        if device.hardware.functions.flush_subnormals:
            product = flush_subnormals(product, on.dtype)
        return Outcome(**encoded(product.ravel()))
