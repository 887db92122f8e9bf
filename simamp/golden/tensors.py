"""Whole tensors beside a golden file, in the safetensors format, named by their digests.

The format is written here because the library's numpy side loses bfloat16, and needs every tensor
in memory at once.
"""

import json
import shutil
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from simamp.arithmetic.formats import BY_NAME, Array
from simamp.golden.values import describe, raw_bytes

_CODES = {
    "bool": "BOOL", "uint8": "U8", "int8": "I8", "int16": "I16", "int32": "I32", "int64": "I64",
    "float16": "F16", "bfloat16": "BF16", "float32": "F32", "float64": "F64",
}  # fmt: skip
_DTYPES = {code: BY_NAME[name] for name, code in _CODES.items()}


def tensors_path(golden: Path) -> Path:
    return golden.with_suffix(".safetensors")


class TensorWriter:
    """Keeps the tensors on disk as they come, each once."""

    def __init__(self) -> None:
        # Unbuffered, so that a forked process has nothing left to flush.
        self._data = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._index: dict[str, Any] = {}

    def add(self, digest: str, array: Array) -> None:
        if digest not in self._index:
            start = self._data.tell()
            self._data.write(raw_bytes(array).data)
            place = {"shape": array.shape, "data_offsets": (start, self._data.tell())}
            self._index[digest] = {"dtype": _CODES[array.dtype.name], **place}

    def save_beside(self, recording: Path) -> None:
        with tensors_path(recording).open("wb") as file:
            self.finish(file)

    def finish(self, file: BinaryIO) -> None:
        header = json.dumps(self._index, separators=(",", ":")).encode()
        header += b" " * (-len(header) % 8)
        file.write(struct.pack("<Q", len(header)) + header)
        with self._data:
            self._data.seek(0)
            shutil.copyfileobj(self._data, file)


class TensorReader:
    """A tensor that is missing, or does not bear out its digest, reads as None."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._index: dict[str, Any] = {}
        try:
            with path.open("rb") as file:
                (length,) = struct.unpack("<Q", file.read(8))
                self._index = dict(json.loads(file.read(min(length, path.stat().st_size))))
                self._start = 8 + length
        except (OSError, ValueError, TypeError, struct.error):
            pass

    def digests(self) -> list[str]:
        return list(self._index)

    def items(self) -> Iterator[tuple[str, Array]]:
        """Each sound tensor with its digest, one at a time."""
        return ((digest, x) for digest in self.digests() if (x := self.get(digest)) is not None)

    def get(self, digest: str) -> Array | None:
        try:
            entry = self._index[digest]
            start, stop = entry["data_offsets"]
            with self._path.open("rb") as file:
                file.seek(self._start + start)
                data = file.read(min(stop - start, self._path.stat().st_size))
            array = np.frombuffer(data, _DTYPES[entry["dtype"]]).reshape(entry["shape"])
        except (OSError, KeyError, ValueError, TypeError):
            return None
        return array if describe(array, with_statistics=False).digest == digest else None
