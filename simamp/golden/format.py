"""The golden format: a header, one event a line, and an end line, each a JSON object."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from simamp.errors import InputError

VERSION = 1
#: That of the reduced forms, so that a simamp that does not know them refuses them.
REDUCED_VERSION = 2
FELL_BACK = "no kernel, so it ran on the CPU"
MAX_LINE_BYTES = 4 << 20
MAX_RANKS = 64
#: The largest that numpy and PYTHONHASHSEED take.
MAX_SEED = 2**32 - 1
_REPAIR = "Restore it from version control, or record it again."

#: A finite number, or one of "inf", "-inf" and "nan", which JSON lacks.
Number = bool | int | float | str
#: What a file keeps of a run.
Form = Literal["full", "casts", "compact"]
T = TypeVar("T")


class Header(Struct, kw_only=True, omit_defaults=True):
    """All that a replay needs. Paths are relative to the folder that holds the golden folder."""

    simamp_golden: int
    form: Form = "full"
    #: One of these two says what was recorded.
    script: str = ""
    test: str = ""
    args: tuple[str, ...] = ()
    seed: Annotated[int, Meta(ge=0, le=MAX_SEED)]
    #: Generators that were given no seed got one derived from `seed`.
    pins_entropy: bool = False
    ranks: Annotated[int, Meta(ge=1, le=MAX_RANKS)] = 1
    device: str
    descriptor: str = ""
    revisions: dict[str, int]
    #: Tells whether the descriptor's facts have changed. It does not decide equality.
    descriptor_digest: str
    overrides: dict[str, Any] = field(default_factory=dict)
    switches: dict[str, str] = field(default_factory=dict)
    #: Whole tensors are stored beside this file.
    tensors: bool = False
    #: Ops list their `inputs`, which the casts form is made from.
    input_dtypes: bool = False
    #: The version of Paddle's source, if the run borrowed from it.
    paddle_source: str = ""
    #: The kinds of work that it would show, beyond the ops of its own Machine. See `coverage`.
    covers: tuple[str, ...] = ()
    #: The `revisions` of each device that the program itself chose, as `simulate` lets it.
    nested: dict[str, dict[str, int]] = field(default_factory=dict)


class Value(Struct, omit_defaults=True):
    #: Such as "float16[8,32]".
    type: str
    digest: str
    #: All of them, if there are few. Otherwise the statistics below, for an op's first result.
    values: list[Number] | None = None
    range: tuple[Number, Number] | None = None
    zeros: int = 0
    nonfinite: int = 0

    @property
    def dtype(self) -> str:
        return self.type.partition("[")[0]

    @property
    def shape(self) -> str:
        return self.type[len(self.dtype) :]


class Line(Struct, kw_only=True, omit_defaults=True):
    """One event. It sets one of `op`, `input`, `pin`, `warning` and `loss_scale`."""

    #: Set where the program itself chose the device.
    device: str = ""
    #: Counts the other threads as they appear. It does not decide equality.
    thread: int = 0
    rank: int = 0
    step: int
    phase: str
    layer: str = ""
    op: str = ""
    #: The dtype that selected the kernel.
    dtype: str = ""
    #: Only if the header asks for them.
    inputs: tuple[str, ...] = ()
    input: bool = False
    pin: str = ""
    warning: str = ""
    loss_scale: Number | None = None
    out: tuple[Value | None, ...] = ()
    why: str = ""

    @property
    def subject(self) -> str:
        if self.op or self.pin:
            return self.op or f"pinned tensor {self.pin!r}"
        return "input" if self.input else "warning" if self.warning else "loss scale"

    @property
    def fell_back(self) -> bool:
        return self.why.endswith(FELL_BACK)

    @property
    def reason(self) -> str:
        """Why AMP or type promotion chose the dtype."""
        return self.why.removesuffix(FELL_BACK).removesuffix("; ")

    @property
    def origin(self) -> str:
        """Who did it, unless that was the first rank of the recording's own device."""
        parts = (self.device and f"on {self.device}", self.rank and f"rank {self.rank}")
        return ", ".join(part for part in parts if part)


class Cast(Struct, frozen=True, order=True, omit_defaults=True, forbid_unknown_fields=True):
    """A line of the casts form: a way in which an op ran, or else a warning."""

    warning: str = ""
    op: str = ""
    #: The distinct dtypes that it was given. One that was cast for it reads "float32>float16".
    inputs: tuple[str, ...] = ()
    dtype: str = ""
    #: The distinct dtypes of its results, unless `dtype` is the only one.
    outputs: tuple[str, ...] = ()
    cpu_fallback: bool = False
    #: Set where the program itself chose the device.
    device: str = ""
    why: str = ""

    @property
    def subject(self) -> str:
        return f"{self.device}'s {self.op}" if self.device else self.op


class Stage(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A line of the compact form: where the lines below it happened, or else a plain fact."""

    origin: str = ""
    step: int
    phase: str
    warning: str = ""
    loss_scale: Number | None = None
    #: These two only inform.
    loss: Number | None = None
    skipped: bool = False


#: The compact form's other line: a layer's path, or its number if it was named before; a digest.
Visit = tuple[str | Annotated[int, Meta(ge=0)], str]


class _End(Struct, forbid_unknown_fields=True):
    #: How many events there are, so that a file that was cut short is noticed.
    end: int


encode = msgspec.json.Encoder().encode
_decode_line = msgspec.json.Decoder(Line).decode
_decode_cast = msgspec.json.Decoder(Cast).decode
_decode_compact: Callable[[bytes], Stage | Visit] = msgspec.json.Decoder(Stage | Visit).decode


def end_line(events: int) -> bytes:
    return encode(_End(events)) + b"\n"


def write_recording(path: Path, header: Header, lines: Iterable[object]) -> None:
    with path.open("wb") as file:
        file.write(encode(header) + b"\n")
        count = 0
        for line in lines:
            file.write(encode(line) + b"\n")
            count += 1
        file.write(end_line(count))


def read_header(path: Path) -> Header:
    with _opened(path) as file:
        return _header(path, file)


def read_events(path: Path) -> Iterator[tuple[int, Line]]:
    """Each event of a full recording with its line number, one at a time."""
    return _read(path, "full", _decode_line)


def read_casts(path: Path) -> Iterator[tuple[int, Cast]]:
    return _read(path, "casts", _decode_cast)


def read_compact(path: Path) -> Iterator[tuple[int, Stage | Visit]]:
    return _read(path, "compact", _decode_compact)


def _read(path: Path, form: Form, decode: Callable[[bytes], T]) -> Iterator[tuple[int, T]]:
    with _opened(path) as file:
        if (found := _header(path, file).form) != form:
            raise InputError(f"{path}: this recording is in the {found} form, not the {form} one.")
        events, ended, number = 0, False, 1
        while text := _read_line(path, file, number := number + 1):
            if text.isspace():
                continue
            try:
                if ended:
                    raise msgspec.DecodeError("text follows the end line")
                if ended := text.lstrip().startswith(b'{"end"'):
                    if (count := msgspec.json.decode(text, type=_End).end) != events:
                        raise msgspec.DecodeError(
                            f"it counts {count} events, but there are {events}"
                        )
                    continue
                line = decode(text)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                state = "damaged" if text.endswith(b"\n") else "cut short"
                raise InputError(
                    f"{path}:{number}: this golden file is {state}: {error}. {_REPAIR}"
                ) from None
            events += 1
            yield number, line
    if not ended:
        raise InputError(f"{path}: this golden file is cut short: it has no end line. {_REPAIR}")


def validate(path: Path) -> int:
    """Read a file of any form to its end, and count the lines between its first and its last."""
    read = {"full": read_events, "casts": read_casts, "compact": read_compact}
    return sum(1 for _ in read[read_header(path).form](path))


def _opened(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: cannot read this golden file: {error.strerror}.") from None


def _read_line(path: Path, file: BinaryIO, number: int) -> bytes:
    text = file.readline(MAX_LINE_BYTES + 1)
    if len(text) > MAX_LINE_BYTES:
        raise InputError(
            f"{path}:{number}: this line is over 4 MiB, too long for a golden file. {_REPAIR}"
        )
    return text


def _header(path: Path, file: BinaryIO) -> Header:
    text = _read_line(path, file, 1).removeprefix(b"\xef\xbb\xbf")
    try:
        fields = msgspec.json.decode(text, type=dict[str, Any])
        version = fields.get("simamp_golden")
        if isinstance(version, int) and version > REDUCED_VERSION:
            raise InputError(
                f"{path}: golden format {version} is newer than this simamp. Upgrade simamp."
            )
        due = VERSION if fields.get("form", "full") == "full" else REDUCED_VERSION
        if version != due:
            raise msgspec.DecodeError(f"its first line must give simamp_golden as {due}")
        return msgspec.convert(fields, Header)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"{path}:1: this is a damaged golden file, or none at all: {error}. {_REPAIR}"
        ) from None
