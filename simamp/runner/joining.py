"""Making one recording of those of a job's ranks."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from simamp.golden.format import Header, read_events, read_header, write_recording
from simamp.golden.tensors import TensorReader, TensorWriter, tensors_path


def join(parts: Sequence[Path], whole: Path, header: Header) -> None:
    """Write the parts' events in turn under `header`, with their tensors beside them."""
    nested = {k: v for part in parts for k, v in read_header(part).nested.items()}
    lines = (line for part in parts for _, line in read_events(part))
    write_recording(whole, structs.replace(header, nested=nested), lines)
    if header.tensors:
        tensors = TensorWriter()
        for part in parts:
            for digest, array in TensorReader(tensors_path(part)).items():
                tensors.add(digest, array)
        tensors.save_beside(whole)
