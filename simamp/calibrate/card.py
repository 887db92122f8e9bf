"""From a probe's result to the text of a descriptor."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from simamp.calibrate.candidates import without_switches
from simamp.calibrate.fit import Fit, Verdict
from simamp.calibrate.reports import as_reported, card_registry, nearest_built_in, unknown_ops
from simamp.calibrate.result import ReportedPlace, Result, plain
from simamp.calibrate.shapes import fit_shapes
from simamp.device import Device
from simamp.device.overrides import facts
from simamp.device.schema import FORMAT, Evidence

#: No experiment bears on these, so they stay as the base has them.
UNSEEN = frozenset(
    {
        "paddle.kernels.build",
        "paddle.composition.version",
        "paddle.backend.sharding_average",
        "paddle.backend.switches",
        "paddle.backend.widens_float16_conv",
    }
)


class Label(NamedTuple):
    evidence: Evidence
    source: str


class Card(NamedTuple):
    device: Device
    base: Device
    labels: dict[str, Label]
    #: A line for each thing that nothing explains.
    unexplained: list[str]


def calibrate(result: Result, place: ReportedPlace) -> Card:
    base = nearest_built_in(place)
    with without_switches():
        fit = Fit(as_reported(base, place, result), result)
        fit.run()
        verdicts = fit.verdicts()
    device = fit_shapes(fit.device, result, verdicts["hardware.products"])
    if not card_registry(result):
        verdicts["paddle.kernels"].unexplained["registry"] = "the build did not report its kernels"

    labels = {part: _label(verdict, base) for part, verdict in verdicts.items()}
    reported = Label("published", f"As Paddle {plain(result.paddle)} reports it on the card.")
    labels["paddle.place"] = reported
    labels["paddle.amp"] = reported if result.amp else _label(Verdict(), base)
    if result.processors and not verdicts["hardware.processors"].is_measured:
        labels["hardware.processors"] = Label("assumed", "Only the count is the card's own.")

    reasons = {name: why for v in verdicts.values() for name, why in v.unexplained.items()}
    reasons |= {plain(name): f"no answer: {plain(why)}" for name, why in result.unanswered.items()}
    if unknown := unknown_ops(device, result):
        some = ", ".join(map(plain, unknown[:5]))
        reasons["kernels"] = f"simamp knows no op for {len(unknown)} of them, such as {some}"
    return Card(device, base, labels, [f"{name}: {why}" for name, why in reasons.items()])


def _label(verdict: Verdict, base: Device) -> Label:
    if verdict.is_measured:
        return Label(
            "measured", f"Reproduces results that the fit did not use ({verdict.confirmed})."
        )
    if verdict.unexplained:
        return Label("assumed", f"Does not explain: {', '.join(list(verdict.unexplained)[:8])}.")
    return Label("assumed", f"The probe shows nothing of it. Taken from {base.full_name}.")


def toml_of(card: Card, name: str) -> str:
    return "".join(f"{line}\n" for line in _lines(card, name))


def _lines(card: Card, name: str) -> Iterator[str]:
    place = card.device.paddle.place
    called = place.reported_name or place.custom_type or place.type
    yield f"format = {FORMAT}"
    yield f"name = {_value(name)}"
    yield f"extends = {_value(card.base.full_name)}"
    yield f"summary = {_value(f'{called}, fitted to a probe')}"
    stated, inherited = facts(card.device), facts(card.base)
    for part, label in sorted(card.labels.items()):
        yield f"\n[{part}]"
        tables = []
        for key, value in stated.items():
            if not key.startswith(f"{part}.") or (key in UNSEEN and value == inherited[key]):
                continue
            if isinstance(value, dict) and key != "hardware.matrix_unit.step":
                tables += [(key, value)] if value else []
            else:
                yield f"{key.rpartition('.')[2]} = {_value(value)}"
        yield f"evidence = {_value(label.evidence)}"
        yield f"source = {_value(label.source)}"
        for key, table in tables:
            yield f"\n[{key}]"
            yield from _entries(table)
    if card.unexplained:
        yield "\n# Nothing explains these results of the probe:"
        yield from (f"# - {plain(line)}" for line in card.unexplained)


def _entries(table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        bare = re.fullmatch(r"\w+", key, re.ASCII)
        yield f"{key if bare else _value(key)} = {_value(value)}"


def _value(value: Any) -> str:
    """JSON's strings, numbers and lists are TOML's too."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_entries(value))} }}" if value else "{}"
    return "inf" if value == math.inf else json.dumps(value, ensure_ascii=False)
