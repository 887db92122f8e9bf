"""How training went: the losses, the loss scale, the skipped steps and the warnings."""

import math
from collections import Counter
from collections.abc import Collection, Iterator

from simamp.golden.format import Line, Number
from simamp.golden.report import Finding, counted, leading, some

OVERFLOW_CHECK = "check_finite_and_unscale"


class Outcome:
    """Gathered from a run's events, in their order."""

    def __init__(self) -> None:
        #: By origin and step. Gradients that accumulate give a step several.
        self.losses: dict[tuple[str, int], list[float]] = {}
        self.scales: list[tuple[int, Number]] = []
        self.steps: set[int] = set()
        self.skipped: set[int] = set()
        self.warnings: dict[str, None] = {}
        self._pass = _Pass()

    def add(self, line: Line) -> None:
        if line.warning:
            self.warnings[line.warning] = None
        elif line.loss_scale is not None:
            self.scales.append((line.step, line.loss_scale))
        elif line.pin == "loss" and (loss := _scalar(line)) is not None:
            self.add_loss(line.origin, line.step, loss)
        if line.phase == "optimizer" or line.op == OVERFLOW_CHECK:
            self.steps.add(line.step)
        if skips_step(line):
            self.skipped.add(line.step)
        if line.op:
            if line.phase != "backward" and self._pass.root:
                self.finish()
            self._pass.add(line)

    def add_loss(self, origin: str, step: int, loss: float) -> None:
        self.losses.setdefault((origin, step), []).append(loss)

    def finish(self) -> None:
        if (root := self._pass.root) and (loss := self._pass.loss()) is not None:
            self.add_loss(root.origin, root.step, loss)
        self._pass = _Pass()


class _Pass:
    """A forward and a backward pass. No event says "loss": it is the scalar where they meet."""

    def __init__(self) -> None:
        #: The gradient op of the op that made the loss.
        self.root: Line | None = None
        self._scalars: dict[tuple[str, str], list[float]] = {}
        self._ran: Counter[tuple[str, str]] = Counter()
        self._scaled: float | None = None
        self._scaling_undone = False

    def add(self, line: Line) -> None:
        if line.phase == "forward":
            self._ran[line.op, line.layer] += 1
            if (value := _scalar(line)) is not None:
                self._scalars.setdefault((line.op, line.layer), []).append(value)
                self._scaled = None
        elif line.phase == "scaler":
            self._scaled = _scalar(line)
        elif line.phase == "backward" and line.op.endswith("_grad"):
            if self._scaled is not None and not self._scaling_undone:
                self._scaling_undone = True
                return
            self.root = self.root or line
            self._ran[line.op.removesuffix("_grad"), line.layer] -= 1

    def loss(self) -> float | None:
        """None if it cannot be told from a metric that the same op made."""
        assert self.root is not None
        maker = self.root.op.removesuffix("_grad"), self.root.layer
        candidates = self._scalars.get(maker, [])
        if len(candidates) > 1 and self._ran[maker]:
            # A loss scale is nearly always a power of two, which leaves the significand alone.
            scaled = math.frexp(self._scaled or 0)[0]
            candidates = [
                x for x in candidates if x and math.isclose(math.frexp(x)[0], scaled, rel_tol=1e-7)
            ]
        return candidates[-1] if candidates else None


def skips_step(line: Line) -> bool:
    return line.op == OVERFLOW_CHECK and any(x and x.values == [True] for x in line.out[:1])


def _scalar(line: Line) -> float | None:
    value = line.out[0] if line.out else None
    if value and value.values and len(value.values) == 1 and "float" in value.dtype:
        return as_float(value.values[0])
    return None


def as_float(number: Number) -> float:
    return float(number) if not isinstance(number, str) or number in ("inf", "-inf") else math.nan


def warning_findings(old: Collection[str], new: Collection[str]) -> list[Finding]:
    findings = [
        Finding("warning", f"new warning: {_start(text)}", 1, actual=text)
        for text in new
        if text not in old
    ]
    findings += [
        Finding("warning", f"warning gone: {_start(text)}", 1, expected=text)
        for text in old
        if text not in new
    ]
    return leading(findings, "warnings changed", 2)


def _start(text: str) -> str:
    text = " ".join(text.split())
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'


def loss_findings(old: Outcome, new: Outcome) -> Iterator[Finding]:
    """The most that any step's loss moved."""
    pairs = [
        pair
        for step, losses in old.losses.items()
        if len(losses) == len(new.losses.get(step, ()))
        for pair in zip(losses, new.losses[step], strict=True)
    ]
    if moved := [(a, b) for a, b in pairs if a != b and str(a) != str(b)]:
        a, b = max(moved, key=lambda pair: _relative(*pair))
        percent = 100 * _relative(a, b)
        amount = f"{percent:.0f}%" if percent >= 10 else f"{percent:.2g}%"
        text = (
            f"loss moved {amount}" if math.isfinite(percent) else f"loss went from {a:g} to {b:g}"
        )
        yield Finding("loss", text, len(moved), expected=str(a), actual=str(b))
    elif pairs and len(pairs) == sum(map(len, old.losses.values())):
        yield Finding("loss", "loss unchanged")


def _relative(a: float, b: float) -> float:
    return abs(b - a) / abs(a) if a and math.isfinite(a) and math.isfinite(b) else math.inf


def scale_findings(old: Outcome, new: Outcome) -> Iterator[Finding]:
    before, after = dict(old.scales), dict(new.scales)
    a: Number = "none"
    b: Number = "none"
    for step in sorted(before.keys() | after.keys()):
        a, b = before.get(step, a), after.get(step, b)
        if a != b and step in old.steps and step in new.steps:
            text = f"loss scale {b}, not {a}, at step {step}"
            yield Finding("loss-scale", text, 1, expected=str(a), actual=str(b))
            return


def skip_findings(old: Outcome, new: Outcome) -> Iterator[Finding]:
    for steps, verb in (
        (new.skipped - old.skipped, "newly skipped"),
        ((old.skipped - new.skipped) & new.steps, "no longer skipped"),
    ):
        if steps:
            numbers = some([str(step) for step in sorted(steps)])
            text = f"{counted(len(steps), 'step')} {verb} (step {numbers})"
            yield Finding("skipped", text, len(steps))
    if old.skipped == new.skipped and new.steps:
        same = f"{counted(len(new.skipped), 'step')} skipped, as before"
        yield Finding("skipped", same if new.skipped else "no step skipped")
