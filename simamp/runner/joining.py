"""Making one recording of those of a job's ranks."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from simamp.golden.format import Header, read_events, read_header
from simamp.golden.recorder import Recorder
from simamp.golden.tensors import TensorReader, tensors_path


def join(parts: Sequence[Path], whole: Path, header: Header) -> None:
    """Write the parts' events in turn under `header`, with their tensors beside them."""
    with whole.open("wb") as file:
        nested = {k: v for part in parts for k, v in read_header(part).nested.items()}
        header = structs.replace(header, nested=nested)
        recorder = Recorder(file, header)
        for part in parts:
            for _, line in read_events(part):
                recorder.write(line)
        recorder.finish()
    if recorder.tensors is not None:
        for reader in (TensorReader(tensors_path(part)) for part in parts):
            for digest in reader.digests():
                recorder.tensors.add(digest, reader.get(digest))  # type: ignore[arg-type]
        with tensors_path(whole).open("wb") as file:
            recorder.tensors.finish(file)
