"""Reading files. What they hold enters a recording as an input, like a dataset's samples."""

import io

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.framework.dtypes import DTypeLike
from simamp.framework.lacking import lacks
from simamp.framework.places import PlaceLike, device_at
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Tensor, imported

__all__ = ["decode_jpeg", "read_file"]

_PILLOWS_MODES = {"gray": "L", "rgb": "RGB"}


def read_file(filename: str = "", dtype: DTypeLike = "uint8", place: PlaceLike = "cpu") -> Tensor:
    return Tensor._of(imported(np.fromfile(filename, np.uint8)), device_at(place))


def decode_jpeg(x: Tensor, mode: str, place: PlaceLike) -> Tensor:
    """Paddle's one kernel calls nvJPEG, for which Pillow stands in."""
    device = device_at(place)
    if device.paddle.place.type != "gpu" or device.paddle.place.rocm:
        raise NotImplementedError("(Unimplemented) decode_jpeg has a kernel only for CUDA.")
    if is_static():
        lacks("paddle._C_ops.decode_jpeg in static mode")
    return Tensor._of(imported(_planes(x.numpy().tobytes(), mode)), device)


def _planes(jpeg: bytes, mode: str) -> Array:
    try:
        from PIL import Image
    except ImportError:
        lacks("paddle._C_ops.decode_jpeg unless Pillow is installed")
    try:
        image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    except OSError:
        raise SystemError("(Fatal) decode_jpeg: the bytes are not a JPEG image.") from None
    wanted = image.mode if mode == "unchanged" else _PILLOWS_MODES.get(mode)
    if wanted not in _PILLOWS_MODES.values():
        raise SystemError(f"(Fatal) decode_jpeg: the mode {mode!r} does not fit this image.")
    image.draft(wanted, image.size)  # Gray is then the file's own luma, and not made from RGB.
    return np.moveaxis(np.atleast_3d(np.asarray(image.convert(wanted))), -1, 0)
