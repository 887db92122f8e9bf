"""The smaller forms of a recording. Each is reduced from a full one."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from simamp.errors import InputError
from simamp.golden.casts import distinct_casts
from simamp.golden.compact import compacted
from simamp.golden.format import (
    REDUCED_VERSION,
    VERSION,
    Form,
    Header,
    read_events,
    read_header,
    write_recording,
)


def full_header(header: Header, form: Form | None = None) -> Header:
    """The header to record with, so that the result can be reduced to `form`, or else to its own.

    A replay of a golden file starts from `full_header(its header)`.
    """
    needs_inputs = (form or header.form) == "casts"
    return replace(header, simamp_golden=VERSION, form="full", input_dtypes=needs_inputs)


def reduce(full: Path, form: Form, target: Path | None = None) -> Path:
    """Write a full recording in `form`, by default beside it, and give that file.

    For the full form, that is the recording itself.
    """
    if form == "full":
        return full
    header, events = read_header(full), (line for _, line in read_events(full))
    if form == "casts" and not header.input_dtypes:
        raise InputError(
            f"{full}: this recording lacks the input dtypes that the casts form is made from. "
            "Record it with --casts-only."
        )
    lines: Iterable[object] = distinct_casts(events) if form == "casts" else compacted(events)
    header = replace(
        header, simamp_golden=REDUCED_VERSION, form=form, tensors=False, input_dtypes=False
    )
    target = target or full.with_suffix(f".{form}.jsonl")
    write_recording(target, header, lines)
    return target
