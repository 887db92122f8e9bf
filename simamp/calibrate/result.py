"""Reading what a probe saved. It comes from someone else, so nothing in it is trusted."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from simamp.arithmetic.formats import Array
from simamp.calibrate.collect import FORMAT, KEPT_VALUES, VERSION, checksum
from simamp.device.gemm import Layout
from simamp.device.schema import FloatName, HalfName
from simamp.errors import InputError

MAX_BYTES = 8 << 20
MAX_SHAPES, MAX_DEPTH = 1000, 1 << 20

Text = Annotated[str, Meta(max_length=200)]
Small = Annotated[int, Meta(ge=0, le=999)]
Size = Annotated[int, Meta(ge=1, le=999_999_999)]
Depth = Annotated[int, Meta(ge=1, le=MAX_DEPTH)]
Registry = dict[Text, frozenset[FloatName]]
#: The tensors' dtype, and then the fields of a `Gemm`.
Shape = tuple[Literal["float32", "float16", "bfloat16"], Layout, Size, Size, Depth, Size]


class Outcome(Struct, frozen=True):
    bits: Annotated[str, Meta(pattern=r"\A([0-9a-f]{8})*\Z", max_length=8 * KEPT_VALUES)] = ""
    digest: Text = ""
    error: Text | None = None

    @property
    def values(self) -> Array:
        return np.frombuffer(bytes.fromhex(self.bits), ">f4").astype(np.float32)

    def agrees_with(self, other: "Outcome") -> bool:
        """Any failure agrees with any other, since the wording is each build's own."""
        if self.error is not None or other.error is not None:
            return self.error is not None and other.error is not None
        return self == other


#: The one to fit, and the one that is kept back to check the fit.
Outcomes = tuple[Outcome, Outcome]


class ReportedPlace(Struct, frozen=True):
    type: Literal["cpu", "gpu", "xpu", "custom"]
    custom_type: Annotated[str, Meta(pattern=r"\A([A-Za-z_][A-Za-z0-9_]{0,63})?\Z")] = ""
    rocm: bool = False
    reported_name: Text = ""
    capability: tuple[Small, Small] = (0, 0)
    cuda_version: Text = ""
    generation: Literal[1, 2, 3] = 1

    def __post_init__(self) -> None:
        if self.type == "custom" and not self.custom_type:
            raise ValueError("A custom device needs its `custom_type`")


class ReportedAmp(Struct, frozen=True):
    dtypes: frozenset[HalfName]
    reported_dtypes: frozenset[HalfName]


class Result(Struct, frozen=True):
    paddle: Text
    checksum: Text
    experiments: dict[Text, Outcomes]
    shapes: Annotated[list[tuple[Shape, Outcomes]], Meta(max_length=MAX_SHAPES)]
    #: The questions that the build failed to answer, with the errors.
    unanswered: dict[Text, Text]
    place: ReportedPlace | None = None
    processors: Annotated[int, Meta(ge=1, le=4096)] | None = None
    amp: ReportedAmp | None = None
    registry: Registry | None = None
    card_kernels: Registry | None = None


def read_result(path: Path) -> Result:
    def refused(problem: str, advice: str = "Copy it again, or run the probe again.") -> InputError:
        return InputError(f"{path}: {problem}. {advice}")

    wanted = "Give the file that the script from `simamp probe` saved."
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise refused(f"cannot read this file: {error.strerror}", wanted) from None
    if len(raw) > MAX_BYTES:
        raise refused(f"over {MAX_BYTES >> 20} MiB is too large for a probe's result", wanted)
    try:
        content: Any = json.loads(raw)
    except (ValueError, RecursionError):
        if FORMAT.encode() in raw[:40]:
            raise refused("this probe result is cut short or damaged") from None
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise refused("this is not a probe's result, or it is damaged", wanted)
    if content.get("version") != VERSION:
        raise refused(
            f"this simamp reads only version {VERSION} of a probe's result, and this is another",
            "Calibrate with the simamp that wrote the probe.",
        )
    try:
        result = msgspec.convert(content, Result)
        is_whole = result.checksum == checksum(content)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise refused(f"this probe result is damaged: {plain(str(error))[:200]}") from None
    if not is_whole:
        raise refused("this probe result is damaged or edited: its checksum does not fit")
    return result


def plain(text: str) -> str:
    """Without what could end a line, steer a terminal or fail to encode."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
