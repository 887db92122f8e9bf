"""Fitting a descriptor to a probe's first results, and judging it by the second ones."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from simamp.calibrate.candidates import FITTED, KEPT_BACK, changed, simulated, value_of
from simamp.calibrate.experiments import EXPERIMENTS
from simamp.calibrate.questions import Question, questions
from simamp.calibrate.result import Outcome, Outcomes, Result, plain
from simamp.device import Device

_MISSING = Outcome(error="the result does not hold it")
# How many other values to try, to see whether an experiment can tell them apart at all.
_RIVALS = 12
# A search of every matrix unit is long. Once so many candidates have failed, the card's is hardly
# among them, and each further question gets only its likeliest.
_PATIENCE, _LIKELIEST = 3000, 60


@dataclass
class Verdict:
    """What the results that were kept back say about one part of the descriptor."""

    #: Results that it reproduces, and that some other value of its fields would not.
    confirmed: int = 0
    #: Why not, by experiment.
    unexplained: dict[str, str] = field(default_factory=dict)

    @property
    def is_measured(self) -> bool:
        return self.confirmed > 0 and not self.unexplained


class Fit:
    def __init__(self, device: Device, result: Result) -> None:
        self.device, self._result = device, result
        self._questions = list(questions())
        self._tries_left = _PATIENCE

    def run(self) -> None:
        """A question that stays open may be settled once a later one is, so it comes up again."""
        failed_on: dict[int, Device] = {}
        for _ in range(2):
            for number, question in enumerate(self._questions):
                if failed_on.get(number) is not self.device and not self._settle(question):
                    failed_on[number] = self.device

    def verdicts(self) -> dict[str, Verdict]:
        verdicts: dict[str, Verdict] = {}
        why = {name: self._why_unexplained(name) for name in EXPERIMENTS}
        for question in self._questions:
            unexplained = {name: why[name] for name in question.experiments if why[name]}
            ran = [name for name in question.experiments if self._seen(name)[KEPT_BACK].bits]
            for part in question.parts:
                verdict = verdicts.setdefault(part, Verdict())
                verdict.unexplained |= unexplained
                if not unexplained and self._rules_out_a_rival(question, part, ran):
                    verdict.confirmed += len(ran)
        return verdicts

    def _settle(self, question: Question) -> bool:
        """Take the first choice that gives all its results. If none does, nothing changes."""
        # A failure says little, so the results of those that ran come first.
        wanted = [name for name in question.experiments if self._seen(name)[FITTED].bits]
        if self._explains(self.device, wanted := wanted or list(question.experiments)):
            return True
        if question.is_about_products:
            if not self._seen(wanted[0])[FITTED].bits:
                return False
            wanted += [
                name
                for other in self._questions[: self._questions.index(question)]
                if other.is_about_products and self._explains(self.device, other.experiments)
                for name in other.experiments
            ]
        choices = question.choices(self.device, self._result)
        for changes in islice(choices, max(self._tries_left, _LIKELIEST)):
            self._tries_left -= 1
            if self._explains(candidate := changed(self.device, changes), wanted):
                self.device = candidate
                return True
        return False

    def _rules_out_a_rival(self, question: Question, part: str, experiments: list[str]) -> bool:
        rivals = (
            own
            for changes in question.choices(self.device, self._result)
            if (
                own := {
                    key: value
                    for key, value in changes.items()
                    if key.startswith(f"{part}.") and value != value_of(self.device, key)
                }
            )
        )
        return any(
            not self._explains(changed(self.device, rival), experiments, KEPT_BACK)
            for rival in islice(rivals, _RIVALS)
        )

    def _why_unexplained(self, name: str) -> str:
        for which, seen in enumerate(self._seen(name)):
            ours = simulated(self.device, name, which)
            if why := disagreement(seen, ours, which):
                return why
        return ""

    def _explains(self, device: Device, experiments: Iterable[str], which: int = FITTED) -> bool:
        return all(
            self._seen(name)[which].agrees_with(simulated(device, name, which))
            for name in experiments
        )

    def _seen(self, name: str) -> Outcomes:
        return self._result.experiments.get(name, (_MISSING, _MISSING))


def disagreement(seen: Outcome, ours: Outcome, which: int) -> str:
    """In words, or nothing if they agree."""
    if seen.agrees_with(ours):
        return ""
    if seen.error is not None:
        return f"it failed on the card: {plain(seen.error)}"
    if ours.error is not None:
        return f"it ran on the card, and fails here: {ours.error}"
    pairs = list(zip(seen.values.view("u4"), ours.values.view("u4"), strict=False))
    share = f"{sum(a == b for a, b in pairs)} of {len(pairs)} values are equal"
    return f"the fit fails on the results kept back: {share}" if which == KEPT_BACK else share
