"""A descriptor, resolved and ready to answer questions."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec

from simamp.arithmetic.formats import FLOATS, DType
from simamp.device.kernels import kernel_dtypes
from simamp.device.schema import Descriptor, Hardware, Paddle

Origin = Literal["built-in", "path", "SIMAMP_DEVICE_PATH", "entry point"]

COMMENTARY = frozenset({"evidence", "source"})
# numpy works a dtype's name out anew each time, which is slow beside a small kernel.
_FLOAT_NAMES = {dtype: dtype.name for dtype in FLOATS}


@dataclass(frozen=True, eq=False)
class Device:
    descriptor: Descriptor
    path: Path
    origin: Origin
    #: The revision of each built-in descriptor that this one rests on, its host's included.
    revisions: Mapping[str, int]
    #: The processor beside the card: it runs CPU tensors, and ops that the card lacks.
    host: "Device | None"
    #: The fields, by their whole keys, that were changed after the descriptor was read.
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<simamp device {self.name}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Device":
        return self

    @property
    def name(self) -> str:
        return self.descriptor.name

    @property
    def hardware(self) -> Hardware:
        return self.descriptor.hardware

    @property
    def paddle(self) -> Paddle:
        return self.descriptor.paddle

    @cached_property
    def digest(self) -> str:
        """Changes with the descriptor's facts, and not with its names, evidence or layout."""
        facts = {
            key: {k: v for k, v in msgspec.to_builtins(part).items() if k not in COMMENTARY}
            for key, part in self.descriptor.parts()
        }
        stated = {key: part for key, part in facts.items() if part}
        return hashlib.sha256(msgspec.json.encode(stated, order="sorted")).hexdigest()[:16]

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

    def has_kernel(self, op: str, dtype: DType) -> bool:
        """Integer and bool kernels exist everywhere."""
        name = _FLOAT_NAMES.get(dtype)
        return name is None or name in self.kernel_dtypes(op)

    def build_has_kernel(self, op: str, dtype: DType) -> bool:
        """Whether Paddle's build registers the kernel, if only for another card of the family."""
        return self.has_kernel(op, dtype) or any(
            _FLOAT_NAMES[dtype] in kernel_dtypes(table, op) for table in self.paddle.kernels.build
        )
