"""What a comparison found, and its form as text."""

from msgspec import Struct, field

FORMAT = 1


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


class Report(Struct, kw_only=True):
    format: int = FORMAT
    script: str
    equal: bool = True
    first_difference: Row | None = None
    causes: list[Cause] = field(default_factory=list)
    largest_added: list[Row] = field(default_factory=list)
    sides: tuple[Side, Side]
    compared_ops: int = 0
    #: Those of the ops that were lined up, thinned evenly if there were very many.
    rows: list[Row] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        names = " and ".join(side.name for side in self.sides)
        if self.first_difference is not None:
            return f"{names} part at {self.first_difference.spot}."
        if not self.equal:
            return (
                f"{names} agree in the {self.compared_ops} ops that line up, but take other steps."
            )
        return f"{names} agree in all {self.compared_ops} ops that line up."

    def __str__(self) -> str:
        lines = [self.verdict]
        if first := self.first_difference:
            for side, op, dtype in zip(self.sides, first.ops, first.dtypes, strict=True):
                lines.append(f"  {side.name}: {op} gives {dtype}")
            lines.append(f"  The results differ by {first.difference:.2g}, relative to their size.")
            lines += ["", *(f"Cause: {cause}" for cause in self.causes)]
        if self.largest_added and not self.equal:
            lines += [
                "",
                f"The ops that add the most error ({self.sides[0].name}, {self.sides[1].name}):",
            ]
            lines += [
                f"  {row.added[0]:8.2g} {row.added[1]:8.2g}  {row.spot}"
                for row in self.largest_added
            ]
        for side in self.sides:
            lines += [
                "",
                f"On {side.name}:",
                f"  first inf or NaN: {side.first_nonfinite or 'none'}",
                f"  skipped steps: {', '.join(map(str, side.skipped_steps)) or 'none'}",
                f"  gradients lost to underflow: {side.underflow:.2%}",
                *(f"  warning: {warning}" for warning in side.warnings),
            ]
        return "\n".join(lines)
