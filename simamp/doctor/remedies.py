"""Trying changes to AMP's settings, by running the script again with them."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from simamp.device import Device
from simamp.doctor.examination import Examination, Scope, examine
from simamp.doctor.findings import Finding, Remedy
from simamp.doctor.halving import fewest
from simamp.runner.job import Job

#: By the field of `AmpOverrides`.
Change = Mapping[str, object]
_AUTO_CAST, _DECORATE = "in auto_cast", "in paddle.amp.decorate"
#: An overflow is fixed first, and what stops the run cannot be traded for anything.
_NEVER_A_CURE = ("overflow", "amp-off")


class Trials:
    """Runs the script once for each change that it is asked about."""

    def __init__(self, job: Job, steps: int, tell: Callable[[str], None]) -> None:
        self._job, self._steps, self._tell = job, steps, tell
        self._made: dict[tuple[str, bool], Examination] = {}

    @property
    def count(self) -> int:
        return len(self._made)

    def run(self, change: Change, *, is_thorough: bool = False) -> Examination:
        key = " ".join(as_options(change)), is_thorough
        if key not in self._made:
            self._tell(f"run {self.count + 1}: {key[0] or 'the script as it is'}")
            scope = Scope(steps=self._steps, stops_early=bool(change), is_thorough=is_thorough)
            overrides = {f"amp.{name}": value for name, value in change.items()}
            self._made[key] = examine(self._job, scope, overrides)
        return self._made[key]


def as_options(change: Change) -> list[str]:
    return [f"amp.{name}={json.dumps(value)}" for name, value in change.items()]


class Treatment:
    """Looks for the changes that rid a run of `targets`, which are findings of one kind."""

    def __init__(
        self, trials: Trials, device: Device, seen: Examination, targets: Sequence[Finding]
    ) -> None:
        self._trials, self._device, self._seen, self._targets = trials, device, seen, targets

    def cures(self, change: Change) -> bool:
        after = self._after(change)
        before = {(f.kind, f.cause, f.op) for f in self._seen.findings}
        targets = {(f.kind, f.cause) for f in self._targets}

        def stands_in_the_way(finding: Finding) -> bool:
            if finding.kind == "overflow" and self._targets[0].kind != "overflow":
                return self._seen.overflow is None and not after.may_be_settling
            if finding.kind in _NEVER_A_CURE or (finding.kind, finding.cause) in targets:
                return True
            is_new = (finding.kind, finding.cause, finding.op) not in before
            return is_new and finding.cause == "not-found"

        has_run = not after.failure and after.ops > 0
        return has_run and not any(map(stands_in_the_way, after.findings))

    def _after(self, change: Change) -> Examination:
        is_thorough = self._targets[0].kind == "underflow"
        return self._trials.run(change, is_thorough=is_thorough)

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
        return self._tried(
            {"custom_black_list": names}, paste, f"{_AUTO_CAST}, beside any entries of yours"
        )

    def float32_layers(self, ops: Iterable[str]) -> list[Remedy]:
        """The fewest layers that cure, from those that run any of `ops`."""
        culprit, ops = self._targets[0].layer, set(ops)
        running = [path for path, ran in self._seen.half_ops.items() if path and ops & set(ran)]
        # The outermost layer is the whole model, which is a cure only as turning AMP off is.
        candidates = [path for path in running if "." in path]
        if culprit in candidates:  # What leads up to it is likelier than what follows it.
            position = candidates.index(culprit)
            candidates = candidates[position::-1] + candidates[position + 1 :]
        found = fewest(candidates, lambda paths: self.cures({"float32_layers": sorted(paths)}))
        if not found:
            return []
        settings = f'level="OD", custom_black_list={json.dumps(sorted(self._seen.white_ops))}'
        settings += f', dtype="{self._seen.dtype}"' * (self._seen.dtype != "float16")
        paste = "\n".join(
            f"{layer}.forward = paddle.amp.auto_cast({settings})({layer}.forward)"
            for layer in map(_expression, sorted(found))
        )
        where = f"before training, where `model` is your {found[0].partition('.')[0]}"
        return self._tried({"float32_layers": sorted(found)}, paste, where)

    def dtype(self, name: str) -> list[Remedy]:
        if name == self._seen.dtype or name not in self._device.paddle.amp.dtypes:
            return []
        where = _AUTO_CAST + f", and {_DECORATE}" * self._seen.is_decorated
        return self._tried({"dtype": name}, f'dtype="{name}"', where)

    def masters(self, argument: str) -> list[Remedy]:
        if not self._seen.is_decorated:
            return []
        return self._tried({argument: True}, f"{argument}=True", _DECORATE)

    def loss_scale(self, scales: Iterable[float]) -> list[Remedy]:
        """The first that cures."""
        for scale in dict.fromkeys(scales):
            change = {"init_loss_scaling": scale}
            if found := self._tried(change, f"init_loss_scaling={scale!r}", "in GradScaler"):
                return found
        return []


def scale_that_fits(scale: float, magnitude: float, limit: float) -> float:
    """The largest power of two, with one binade to spare, at which a gradient would have fitted."""
    return math.ldexp(1, math.frexp(scale * limit / magnitude)[1] - 2)


def _expression(path: str) -> str:
    _, *names = path.split(".")
    return "model" + "".join(f"[{name}]" if name.isdecimal() else f".{name}" for name in names)
