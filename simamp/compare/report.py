"""What a comparison found."""

from typing import Literal

from msgspec import Struct, field

FORMAT = 1

OneSidedKind = Literal["nonfinite", "skipped-step"]


class Spot(Struct):
    """An op of a run."""

    op: str
    rank: int
    step: int
    phase: str
    layer: str
    #: The user's line, as "file:number".
    source: str

    def __str__(self) -> str:
        parts = (self.rank and f"rank {self.rank}", f"step {self.step}", self.phase, self.layer)
        return f"{self.op} ({', '.join(part for part in parts if part)}) at {self.source}"


class Cause(Struct):
    text: str
    field: str = ""
    device: str = ""
    evidence: str = ""
    source: str = ""

    def __str__(self) -> str:
        return f"{self.text} [{self.field}, {self.evidence}]" if self.field else self.text


class Row(Struct):
    """Two ops that were lined up."""

    spot: Spot
    ops: tuple[str, str]
    dtypes: tuple[str, str]
    #: Between their results, relative to the larger. Gradients are unscaled first.
    difference: float
    #: On each side, between the result and the same op in float64 on the same inputs.
    added: tuple[float, float]
    #: How many ops were lined up before it.
    index: int = 0


class Layer(Struct):
    """The ops of one layer in one phase, at their worst."""

    layer: str
    phase: str
    ops: int = 0
    difference: float = 0.0
    added: tuple[float, float] = (0.0, 0.0)


class Failure(Struct):
    """The script failed on one side, and ran to its end on the other."""

    side: str
    #: Its op is empty unless a kernel was missing. So are `dtype` and `cause`.
    spot: Spot
    error: str
    dtype: str = ""
    cause: Cause | None = None

    def __str__(self) -> str:
        if self.cause is None:
            return f"Only {self.side} fails, in step {self.spot.step} at {self.spot.source}."
        return f"Only {self.side} fails: it has no {self.dtype} kernel for {self.spot}."


class OneSided(Struct):
    """The first inf or NaN that only one side has, or else the first step that only one skips."""

    side: str
    kind: OneSidedKind
    #: The op that made it, or that found the overflow.
    spot: Spot

    def __str__(self) -> str:
        if self.kind == "nonfinite":
            return f"Only {self.side} carries an inf or NaN, from {self.spot}."
        return f"Only {self.side} skips a step, after {self.spot}."


class Distance(Struct):
    """Each is relative to the larger of the two."""

    between: float
    from_float32: tuple[float, float] | None = None


class Drift(Struct):
    """How far apart two trainings end."""

    #: Of those that both sides have: "loss", "gradients" and "weights".
    distances: dict[str, Distance]
    #: None if that cannot be told.
    is_rounding: bool | None = None
    reason: str = ""

    def __str__(self) -> str:
        name, distance = max(self.distances.items(), key=lambda item: item[1].between)
        judged = {True: ", which is ordinary rounding", False: ", which is more than rounding"}
        verdict = "" if self.is_rounding is None else judged[self.is_rounding]
        return f"end {distance.between:.2g} apart in their {name}{verdict}"


class Side(Struct):
    name: str
    first_nonfinite: Spot | None = None
    skipped_steps: list[int] = field(default_factory=list)
    #: Of the gradient elements that should not be zero, the share that rounding made zero.
    underflow: float = 0.0
    losses: dict[int, float] = field(default_factory=dict)
    loss_scales: dict[int, float] = field(default_factory=dict)
    #: How many gradient elements have each binary exponent, as backward computed them.
    gradient_exponents: dict[int, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    #: The ops, other than casts, that line up with none of the other side's.
    unmatched_ops: int = 0
    first_unmatched: Spot | None = None


class Report(Struct, kw_only=True):
    format: int = FORMAT
    script: str
    equal: bool = True
    failure: Failure | None = None
    one_sided: OneSided | None = None
    drift: Drift | None = None
    first_difference: Row | None = None
    causes: list[Cause] = field(default_factory=list)
    largest_added: list[Row] = field(default_factory=list)
    sides: tuple[Side, Side]
    compared_ops: int = 0
    #: Those of the ops that were lined up, thinned evenly if there were very many.
    rows: list[Row] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """The one finding that matters most."""
        if worst := self.failure or self.one_sided:
            return str(worst)
        if self.drift and any(each.between for each in self.drift.distances.values()):
            return f"{self._names} {self.drift}."
        if self.first_difference is not None:
            return self.parting
        if not self.equal:
            return (
                f"{self._names} agree in the {self.compared_ops} ops that line up, "
                "but take other steps."
            )
        left_out = "".join(
            f" Only {side.name} runs {side.first_unmatched}"
            + (f" and {side.unmatched_ops - 1} more." if side.unmatched_ops > 1 else ".")
            for side in self.sides
            if side.unmatched_ops
        )
        return f"{self._names} agree in all {self.compared_ops} ops that line up.{left_out}"

    @property
    def parting(self) -> str:
        first = self.first_difference
        return f"{self._names} part at {first.spot}." if first else ""

    @property
    def _names(self) -> str:
        return " and ".join(side.name for side in self.sides)
