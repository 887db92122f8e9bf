"""A descriptor, resolved and ready to answer questions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec

from simamp.arithmetic.formats import FLOATS, NAMES, DType
from simamp.device import backends
from simamp.device.amp_overrides import AmpOverrides, amp_overrides_in
from simamp.device.kernels import (
    digest_of,
    kernel_dtypes,
    known_ops,
    row_source,
    table_digests,
    why_assumed,
)
from simamp.device.plans import Plans, table_digest
from simamp.device.schema import Descriptor, Evidence, Hardware, Paddle, Part

Origin = Literal["built-in", "path", "SIMAMP_DEVICE_PATH", "entry point"]

COMMENTARY = frozenset({"evidence", "source"})
# The first golden files' digests do not cover the host, so it counts only if it is another.
_FIRST_HOST = "22b69145fae71567"


@dataclass(frozen=True, eq=False)
class Device:
    #: As written and inherited. `paddle` and `parts` fill in what it leaves to the place.
    descriptor: Descriptor
    path: Path
    origin: Origin
    #: The revision of each descriptor that this one rests on, its host's included.
    revisions: Mapping[str, int]
    #: The processor beside the card: it runs CPU tensors, and ops that the card lacks.
    host: "Device | None"
    #: The fields, by their whole keys, that were changed after the descriptor was read.
    overrides: Mapping[str, Any] = field(default_factory=dict)
    #: It was asked for by its revision, so no golden file may choose another.
    pinned: bool = False
    #: Another device of this name takes part in the same command.
    has_namesake: bool = False
    #: The path that it was asked for by, which may be a link to `path`.
    given_path: Path | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return f"<simamp device {self.label}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Device":
        return self

    @property
    def name(self) -> str:
        return self.descriptor.name

    @property
    def revision(self) -> int:
        return self.descriptor.revision

    @property
    def full_name(self) -> str:
        return f"{self.name}@{self.revision}"

    @property
    def label(self) -> str:
        """What reports call it."""
        return self.full_name if self.has_namesake else self.name

    @property
    def hardware(self) -> Hardware:
        return self.descriptor.hardware

    @cached_property
    def paddle(self) -> Paddle:
        written = self.descriptor.paddle
        return msgspec.structs.replace(written, backend=backends.completed(written))

    @cached_property
    def plans(self) -> Plans:
        return Plans(self.hardware.products)

    @cached_property
    def amp_overrides(self) -> AmpOverrides:
        return amp_overrides_in(self.overrides)

    def parts(self) -> Iterator[tuple[str, Part]]:
        return msgspec.structs.replace(self.descriptor, paddle=self.paddle).parts()

    @cached_property
    def digest(self) -> str:
        """Changes with its facts, its tables and its host, and not with names or evidence."""
        facts: dict[str, object] = {
            key: {k: v for k, v in msgspec.to_builtins(part).items() if k not in COMMENTARY}
            for key, part in self.descriptor.parts()
        }
        facts["paddle.backend"] = backends.departures(self.paddle)
        facts["tables"] = table_digests(self._tables)
        if table := self.hardware.products.plans:
            facts["plans"] = table_digest(table)
        if self.host and self.host.digest != _FIRST_HOST:
            facts["host"] = self.host.digest
        return digest_of({key: part for key, part in facts.items() if part})

    @property
    def _tables(self) -> tuple[str, ...]:
        return self.paddle.kernels.table, *self.paddle.kernels.build

    @cached_property
    def known_ops(self) -> frozenset[str]:
        """The names of Paddle's kernels, as far as this revision knows them."""
        return known_ops(*self._tables)

    @cached_property
    def distorts_values(self) -> bool:
        """Whether any kernel flushes or narrows what it reads and writes."""
        return self.hardware.functions.flush_subnormals or bool(self.paddle.kernels.computes_in)

    def kernel_dtypes(self, op: str) -> frozenset[str]:
        """The float dtypes in which the device itself can run `op`."""
        kernels = self.paddle.kernels
        if op in kernels.ops:
            return frozenset(kernels.ops[op])
        return kernel_dtypes(kernels.table, op)

    def kernel_evidence(self, op: str) -> tuple[Evidence, str]:
        """How far `kernel_dtypes` is known for this op, and from where."""
        kernels = self.paddle.kernels
        if f"paddle.kernels.ops.{op}" in self.overrides:
            return "assumed", "--set"
        if op in kernels.ops:
            return kernels.evidence, kernels.source
        if guess := why_assumed(kernels.table, op):
            return "assumed", guess
        return kernels.evidence, row_source(kernels.table, op) or kernels.source

    def has_kernel(self, op: str, dtype: DType) -> bool:
        """Integer and bool kernels exist everywhere."""
        return dtype not in FLOATS or NAMES[dtype] in self.kernel_dtypes(op)

    def build_has_kernel(self, op: str, dtype: DType) -> bool:
        """Whether Paddle's build registers the kernel, if only for another card of the family."""
        return self.has_kernel(op, dtype) or any(
            NAMES[dtype] in kernel_dtypes(table, op) for table in self.paddle.kernels.build
        )
