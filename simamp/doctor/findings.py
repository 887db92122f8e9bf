"""What the doctor has to say, as its JSON holds it."""

from typing import Literal, get_args

from msgspec import Struct, field

#: Worst first.
Kind = Literal[
    "lacking",
    "missing-kernel",
    "float32-nan",
    "overflow",
    "amp-off",
    "uncleared-gradients",
    "underflow",
    "unused-list-entry",
]
_KINDS: tuple[Kind, ...] = get_args(Kind)
#: The op still runs, so it comes after all that spoils results.
FALLBACK = "cpu-fallback"


class Remedy(Struct, kw_only=True):
    #: What to paste into the script or, with nothing in `where`, what to do.
    change: str
    where: str = ""
    #: A run with this change no longer had the finding.
    verified: bool = False
    #: The values for `--set` that make this change from outside.
    overrides: list[str] = field(default_factory=list)
    #: Of the multiplications in that run's forward passes, the share in half precision.
    half_share: float | None = None


class Operand(Struct):
    type: str
    #: The least and the greatest of its finite elements.
    range: tuple[float, float] | None


class Finding(Struct, kw_only=True):
    kind: Kind
    #: Tells apart findings of one kind.
    cause: str = ""
    op: str = ""
    layer: str = ""
    #: The user's, as "file:number".
    line: str = ""
    device: str = ""
    rank: int = 0
    step: int = 0
    phase: str = ""
    summary: str
    details: list[str] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)

    #: Of an overflow: the op's inputs, its true result's size, and the most that its dtype holds.
    operands: list[Operand] = field(default_factory=list)
    magnitude: float | None = None
    limit: float | None = None
    #: Of an underflow: the share that each layer loses.
    shares: dict[str, float] = field(default_factory=dict)
    #: Of a missing kernel.
    evidence: str = ""
    #: The ops to try first in a black list.
    suspects: list[str] = field(default_factory=list)

    @property
    def mildness(self) -> int:
        return len(_KINDS) if self.cause == FALLBACK else _KINDS.index(self.kind)
