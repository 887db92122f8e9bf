"""Trying changes to AMP's settings, by running the script again with them."""

import json
import keyword
import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from simamp.device import Device
from simamp.doctor.examination import Examination, Scope, examine
from simamp.doctor.findings import Finding, Remedy
from simamp.doctor.halving import fewest
from simamp.runner.job import Job

#: By the field of `AmpOverrides`.
Change = Mapping[str, object]


class Trials:
    """Runs the script once for each change that it is asked about."""

    def __init__(self, job: Job, steps: int, tell: Callable[[str], None]) -> None:
        self._job, self._steps, self._tell = job, steps, tell
        self._made: dict[tuple[str, bool, bool], Examination] = {}
        #: The run of the script as it is.
        self.seen = self.run({}, stops_early=False, is_thorough=True)

    @property
    def count(self) -> int:
        return len(self._made)

    def run(
        self, change: Change, *, stops_early: bool = True, is_thorough: bool = False
    ) -> Examination:
        key = " ".join(as_options(change)), stops_early, is_thorough
        if key not in self._made:
            self._tell(f"run {self.count + 1}: {key[0] or 'the script as it is'}")
            scope = Scope(steps=self._steps, stops_early=stops_early, is_thorough=is_thorough)
            overrides = {f"amp.{name}": value for name, value in change.items()}
            self._made[key] = examine(self._job, scope, overrides)
        return self._made[key]

    def came_as_far(self, after: Examination) -> bool:
        """A script that fails, or gives up quietly, has not been cured."""
        seen, overflow = self.seen, self.seen.overflow
        if after.failure or not after.ops or after.steps < seen.steps:
            return False
        return overflow is None or after.steps > overflow.step or after.progress >= seen.progress


def as_options(change: Change) -> list[str]:
    return [f"amp.{name}={json.dumps(value)}" for name, value in change.items()]


class Treatment:
    """Looks for the changes that rid a run of `targets`, which are findings of one kind."""

    def __init__(self, trials: Trials, device: Device, targets: Sequence[Finding]) -> None:
        self._trials, self._device, self._seen, self._targets = trials, device, trials.seen, targets
        self._kind = targets[0].kind

    def cures(self, change: Change) -> bool:
        after = self._after(change)
        if self._kind == "overflow" and after.is_scale_falling:
            after = self._after({**change, "init_loss_scaling": 1.0})  # Where it would settle.
        before = {(f.kind, f.cause, f.op) for f in self._seen.findings}
        targets = {(f.kind, f.cause) for f in self._targets}

        def stands_in_the_way(finding: Finding) -> bool:
            if finding.kind == "overflow" and self._kind != "overflow":
                return self._seen.overflow is None and not after.is_scale_falling
            if finding.kind in ("overflow", "amp-off") or (finding.kind, finding.cause) in targets:
                return True
            is_new = (finding.kind, finding.cause, finding.op) not in before
            return is_new and finding.cause == "not-found"

        return self._trials.came_as_far(after) and not any(map(stands_in_the_way, after.findings))

    def _after(self, change: Change) -> Examination:
        # Another kind of finding may lie beyond an overflow that the script already had.
        stops_early = self._kind == "overflow" or self._seen.overflow is None
        is_thorough = self._kind == "underflow"
        return self._trials.run(change, stops_early=stops_early, is_thorough=is_thorough)

    def _in(self, eager: str, static: str = "static.amp.decorate") -> str:
        return f"in {static if self._seen.is_static else eager}"

    def _tried(self, change: Change, paste: str, where: str) -> list[Remedy]:
        if not self.cures(change):
            return []
        remedy = Remedy(change=paste, where=where, verified=True, overrides=as_options(change))
        remedy.half_share = self._after(change).half_share
        return [remedy]

    def shortest_black_list(self) -> tuple[str, ...]:
        ran = [op for ops in self._seen.half_ops.values() for op in ops]
        suspects = [op for finding in self._targets for op in finding.suspects if op in ran]
        candidates = [*dict.fromkeys([*suspects, *ran])]
        return fewest(candidates, lambda ops: self.cures({"custom_black_list": sorted(ops)}))

    def listing(self, ops: Iterable[str]) -> list[Remedy]:
        names = sorted(ops)
        paste = f"custom_black_list={json.dumps(names)}"
        where = f"{self._in('auto_cast', 'AutoMixedPrecisionLists')}, added to your own entries"
        if white := [name for name in names if name in self._seen.custom_white_list]:
            where += f", with {', '.join(white)} taken out of custom_white_list"
        return self._tried({"custom_black_list": names}, paste, where)

    def float32_layers(self, ops: Iterable[str]) -> list[Remedy]:
        """The fewest layers that cure, from those that run any of `ops`."""
        culprit, ops = self._targets[0].layer, set(ops)
        running = [path for path, ran in self._seen.half_ops.items() if ops & set(ran)]
        candidates = [*filter(self._can_be_wrapped, running)]
        if culprit in candidates:  # What leads up to it is likelier than what follows it.
            position = candidates.index(culprit)
            candidates = candidates[position::-1] + candidates[position + 1 :]
        candidates = [path for path in candidates if _model(path) == _model(candidates[0])]
        found = fewest(candidates, lambda paths: self.cures({"float32_layers": sorted(paths)}))
        if not found:
            return []
        settings = f'level="OD", custom_black_list={json.dumps(sorted(self._seen.white_ops))}'
        settings += f', dtype="{self._seen.dtype}"' * (self._seen.dtype != "float16")
        paste = "\n".join(
            f"{layer}.forward = paddle.amp.auto_cast({settings})({layer}.forward)"
            for layer in map(_expression, sorted(found))
        )
        where = f"before training, where `model` is your {_model(found[0])}"
        return self._tried({"float32_layers": sorted(found)}, paste, where)

    def _can_be_wrapped(self, path: str) -> bool:
        """An `auto_cast` within would undo ours, and wrapping a whole model only turns AMP off."""
        casts = any(f"{layer}.".startswith(f"{path}.") for layer in self._seen.casting_layers)
        return "." in path and not casts and not self._seen.is_static

    def dtype(self, name: str) -> list[Remedy]:
        if name == self._seen.dtype or name not in self._device.paddle.amp.dtypes:
            return []
        where = self._in("auto_cast" + ", and in paddle.amp.decorate" * self._seen.is_decorated)
        return self._tried({"dtype": name}, f'dtype="{name}"', where)

    def masters(self, argument: str) -> list[Remedy]:
        if not (self._seen.is_decorated or self._seen.is_static):
            return []
        return self._tried({argument: True}, f"{argument}=True", self._in("paddle.amp.decorate"))

    def loss_scale(self, scales: Iterable[float]) -> list[Remedy]:
        """The first that cures."""
        for scale in dict.fromkeys(scales):
            change, paste = {"init_loss_scaling": scale}, f"init_loss_scaling={scale!r}"
            if found := self._tried(change, paste, self._in("GradScaler")):
                return found
        return []


def scale_that_fits(scale: float, magnitude: float, limit: float) -> float:
    """The largest power of two, with one binade to spare, at which a gradient would have fitted."""
    return math.ldexp(1, math.frexp(scale * limit / magnitude)[1] - 2)


def _model(path: str) -> str:
    return path.partition(".")[0]


def _expression(path: str) -> str:
    text = "model"
    for name in path.split(".")[1:]:
        if name.isidentifier() and not keyword.iskeyword(name):
            text += f".{name}"
        else:
            text = f"{text}[{name}]" if name.isdecimal() else f"getattr({text}, {name!r})"
    return text
