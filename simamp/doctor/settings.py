"""Settings that do nothing: unused list entries, AMP that stays off, and uncleared gradients."""

from difflib import get_close_matches
from pathlib import Path

from simamp.doctor.findings import Finding, Remedy
from simamp.doctor.marks import Marks, floats_in
from simamp.engine.events import Key, OpEvent
from simamp.engine.op import Gradient, Op
from simamp.engine.tape import Accumulate
from simamp.framework.amp_requests import Autocast
from simamp.ops import OPS
from simamp.ops.binary import ADD
from simamp.runner.stream import users_line

_INSTALLED = {"site-packages", "dist-packages"}


class Lists:
    """Hears what `auto_cast` is asked for, and which ops then run."""

    def __init__(self) -> None:
        #: The line of each entry, by its list's argument and its name.
        self._entries: dict[tuple[str, str], str] = {}
        self._ran: dict[str, Op] = {}
        self._refusals: dict[str, Finding] = {}

    def hear_request(self, request: Autocast, key: Key) -> None:
        if key.phase == "backward":  # Recompute passes Paddle's own lists as custom ones.
            return
        if request.refusal and request.dtype not in self._refusals:
            self._refusals[request.dtype] = Finding(
                kind="amp-off",
                cause=request.dtype,
                line=users_line(),
                rank=key.rank,
                summary=f"AMP in {request.dtype} was asked for, but Paddle turns it off here.",
                details=[f"Paddle only warns: {request.refusal}"],
            )
        lists = {"custom_white_list": request.white, "custom_black_list": request.black}
        for argument, names in lists.items() if not request.refusal else ():
            for name in sorted(map(str, names)):
                if (argument, name) not in self._entries:
                    self._entries[argument, name] = users_line()

    def hear(self, event: OpEvent) -> None:
        if event.key.phase == "forward":
            self._ran.setdefault(event.op.label, event.op)

    def named_in(self, argument: str) -> list[str]:
        return [name for each, name in self._entries if each == argument]

    def findings(self) -> list[Finding]:
        used = {name for op in self._ran.values() for name in (op.label, op.names.old_ir)}
        unused = [
            self._unused(argument, name, line)
            for (argument, name), line in self._entries.items()
            if name not in used and not self._is_a_spare(argument, name, line)
        ]
        return [*self._refusals.values(), *unused]

    def _is_a_spare(self, argument: str, name: str, line: str) -> bool:
        """It stands beside the name that counts, or in a library's list for all its models."""
        if meant := self._meant_by(name):
            return all((argument, op) in self._entries for op in meant)
        return name in OPS and not _INSTALLED.isdisjoint(Path(line).parts)

    def _unused(self, argument: str, name: str, line: str) -> Finding:
        meant = self._meant_by(name)
        advice = f"Write {', '.join(map(repr, meant))} in place of {name!r}." if meant else ""
        return Finding(
            kind="unused-list-entry",
            cause=argument,
            op=name,
            line=line,
            summary=f"{name!r} is in {argument}, but no op of that name ran.",
            details=[f"Did you mean {' or '.join(map(repr, meant))}?"] if meant else [],
            remedies=[Remedy(change=advice or f"Remove {name!r}, unless other runs need it.")],
            suspects=meant,
        )

    def _meant_by(self, name: str) -> list[str]:
        """The ops that ran and go by that name elsewhere, or else the nearest in spelling."""
        known_so = [label for label, op in self._ran.items() if name in _other_names(op)]
        fused = [
            label
            for label, op in self._ran.items()
            if any(name in names for kind in op.replaces[:1] for names in kind.declared_names())
        ]
        spelled_so = [] if name in OPS else get_close_matches(name, self._ran, 1, cutoff=0.75)
        return known_so or fused or spelled_so


def _other_names(op: Op) -> set[str | None]:
    return {*op.names, op.label.removeprefix("elementwise_").removesuffix("_v2")}


class UnclearedGradients:
    """An optimizer that uses a gradient which was added to one that it has already used."""

    def __init__(self) -> None:
        #: The step at which the scaler or the optimizer had each array.
        self._used_at = Marks[int]()
        self._holds_old = Marks[bool]()
        self._found: list[Finding] = []

    def hear(self, event: OpEvent) -> None:
        rank, step, phase, _ = event.key
        if phase == "backward" and isinstance(event.op, Accumulate | type(ADD)):
            total = event.inputs[:1]
            if self._holds_old.among(total) or any(s < step for s in self._used_at.among(total)):
                self._holds_old.put(event.outputs, True)
        elif phase not in ("scaler", "optimizer"):
            # Averaged over ranks, or clipped. One that is cleared in place comes out as zeros.
            if not isinstance(event.op, Gradient) and self._holds_old.entering(event):
                self._holds_old.put([y for y in floats_in(event.outputs) if y.any()], True)
        else:
            if not self._found and self._holds_old.among(event.inputs):
                self._found.append(
                    Finding(
                        kind="uncleared-gradients",
                        line=users_line(),
                        rank=rank,
                        step=step,
                        phase=phase,
                        summary="This step's gradients were added to those of the step before.",
                        remedies=[Remedy(change="optimizer.clear_grad()", where="after each step")],
                    )
                )
            self._used_at.put(floats_in((*event.inputs, *event.outputs)), step)

    def findings(self) -> list[Finding]:
        return self._found
