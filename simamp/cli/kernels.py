"""`simamp kernels`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import msgspec

from simamp.availability.kernels import DTYPES, AmpList, Kernel, Support, amp_list, support
from simamp.availability.names import Use, uses_of
from simamp.device import select_devices
from simamp.device.overrides import parse_overrides, with_overrides
from simamp.framework.op_names import phi_name
from simamp.ops import OPS

_CELLS = {"native": "yes", "cpu-fallback": "CPU", "not-found": "NotFound"}
_FATES = {"cpu-fallback": "runs on the CPU", "not-found": "raises NotFound"}
_LISTS: dict[AmpList, str] = {
    "white": "on AMP's white list",
    "white-float16": "on AMP's white list for float16",
    "black": "on AMP's black list at O1",
    "black-at-O2": "on AMP's black list at O1 and O2",
    "none": "on no AMP list, so it follows its inputs",
    "never-cast": "never cast by AMP",
}
_LEGEND = {
    "CPU": "CPU: the card lacks the kernel, so it runs on the CPU in that dtype, and slowly.",
    "NotFound": "NotFound: there is no kernel, on the CPU either, so Paddle raises.",
    "*": "*: AMP knows that, and keeps the op in float32.",
}


def main(options: Namespace) -> int:
    overrides = parse_overrides(options.set)
    devices = [with_overrides(d, overrides) for d in select_devices(options.device or ["all"])]
    uses = [(name, use) for name in options.ops for use in uses_of(name, devices)]
    if options.json:
        described = msgspec.json.encode({"ops": [_described(name, use) for name, use in uses]})
        print(msgspec.json.format(described, indent=1).decode())
        return 0
    report = _Report()
    for name, use in uses:
        print(_heading(name, use), *report.table(use), "", sep="\n")
    print(*report.notes(), sep="\n")
    return 0


def _described(name: str, use: Use) -> dict[str, Any]:
    return {
        "asked": name,
        "given": use.given,
        "op": use.op,
        "phi": phi_name(use.op),
        "simulated": use.op in OPS,
        "amp_list": amp_list(use.op, use.devices[0]),
        "devices": {device.label: support(use.op, device) for device in use.devices},
    }


def _heading(name: str, use: Use) -> str:
    phi = phi_name(use.op)
    asked = "" if name in (use.op, phi) else f"{name}{use.given and f' with {use.given}'}: "
    alias = "" if phi == use.op else f" ({phi} in phi)"
    lacking = "" if use.op in OPS else ". simamp cannot run it"
    return f"{asked}{use.op}{alias}, {_LISTS[amp_list(use.op, use.devices[0])]}{lacking}"


class _Report:
    """Tables, and the notes that they share."""

    def __init__(self) -> None:
        self._sources: dict[str, int] = {}
        self._cells: set[str] = set()

    def table(self, use: Use) -> Iterator[str]:
        agreeing: dict[tuple[str, ...], list[str]] = {}
        traps: dict[str, list[str]] = {}
        supports = [support(use.op, device) for device in use.devices]
        for device, found in zip(use.devices, supports, strict=True):
            cells = [_cell(found, dtype.name) for dtype in DTYPES]
            self._cells.update(cells)
            agreeing.setdefault((*cells, self._evidence(found)), []).append(device.label)
            for trap in _traps(found):
                traps.setdefault(trap, []).append(device.label)
        passes = "forward and gradient" if any(s.backward for s in supports) else "no gradient"
        rows = [(f"({passes})", *(dtype.name for dtype in DTYPES), "evidence")]
        rows += [(" ".join(labels), *cells) for cells, labels in agreeing.items()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
        for trap, labels in traps.items():
            yield f"  ! {', '.join(labels)}: {trap}"

    def notes(self) -> Iterator[str]:
        yield from (note for mark, note in _LEGEND.items() if any(mark in c for c in self._cells))
        yield from (f"[{number}] {source}" for source, number in self._sources.items())

    def _evidence(self, found: Support) -> str:
        forward, backward = self._cited(found.forward), self._cited(found.backward or found.forward)
        return forward if forward == backward else f"{forward}, grad {backward}"

    def _cited(self, kernel: Kernel) -> str:
        if not kernel.source:
            return kernel.evidence
        number = self._sources.setdefault(kernel.source, len(self._sources) + 1)
        return f"{kernel.evidence} [{number}]"


def _cell(found: Support, dtype: str) -> str:
    forward, backward = (
        k.outcomes[dtype] for k in (found.forward, found.backward or found.forward)
    )
    cell = _CELLS[forward] + "*" * (dtype in found.amp_avoids)
    if forward in (backward, "not-found"):
        return cell
    return f"{cell}, grad {_CELLS[backward]}" + " !" * (dtype in found.gradient_lacks)


def _traps(found: Support) -> Iterator[str]:
    if (backward := found.backward) is not None:
        for dtype in found.gradient_lacks:
            fate = _FATES[backward.outcomes[dtype]]
            yield f"the forward has {dtype}, but {backward.name} lacks it, so backward {fate}."
