"""Calls that the wheel's docstrings make, against the wheel or, for a JPEG, against Pillow."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.errors import UnsupportedError

pytestmark = pytest.mark.filterwarnings("ignore")


def initial(p, kind):
    initializer = getattr(p.nn.initializer, kind)()
    return p.create_parameter([4, 2, 3, 3], "float32", default_initializer=initializer)


@pytest.mark.parametrize("kind", ["Dirac", "Bilinear"])
def test_a_borrowed_initializer_fills_a_parameter_in_both_modes(real, kind):
    with simamp.simulate("cpu"):
        eager = initial(paddle, kind).numpy()
        paddle.enable_static()
        weight, executor = initial(paddle, kind), paddle.static.Executor()
        executor.run(paddle.static.default_startup_program())
        (static,) = executor.run(fetch_list=[weight + 0])
    np.testing.assert_array_equal([eager, static], [initial(real, kind).numpy()] * 2)


@pytest.mark.parametrize("mode", ["unchanged", "rgb", "gray"])
def test_a_jpeg_decodes_to_planes(tmp_path, mode):
    from PIL import Image

    image, path = Image.new("RGB", (16, 8), (200, 100, 50)), str(tmp_path / "flat.jpg")
    image.save(path, quality=100)
    expected = np.array((image.convert("L") if mode == "gray" else image).split())
    with simamp.simulate("a100"):
        planes = paddle.vision.ops.decode_jpeg(paddle.vision.ops.read_file(path), mode)
        assert (planes.dtype, planes.place) == (paddle.uint8, paddle.CUDAPlace(0))
        np.testing.assert_allclose(planes.numpy().astype(int), expected, atol=1)
        with pytest.raises(SystemError, match="not a JPEG"):
            paddle.vision.ops.decode_jpeg(paddle.vision.ops.read_file(__file__), mode)


def test_the_host_decodes_no_jpeg(real):
    with simamp.simulate("cpu"):
        for p in (paddle, real):
            with pytest.raises(NotImplementedError):
                p.vision.ops.decode_jpeg(p.vision.ops.read_file(__file__))


def test_print_options_belong_to_the_machine():
    with simamp.simulate("cpu"):
        paddle.set_printoptions(precision=3, threshold=4, edgeitems=1, sci_mode=True)
        assert "[0.000e+00, ..., 3.000e+00]" in repr(paddle.linspace(0, 3, 9))
    with simamp.simulate("cpu"):
        assert "0.33333334" in repr(paddle.to_tensor([1 / 3]))


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda x: 1j * x, "complex"),
        (lambda x: x + np.complex64(1j), "complex"),
        (lambda x: paddle.full([1], 1j), "complex"),
        (lambda x: paddle.linalg.eig(x), "eig"),
        (lambda x: paddle.to_dlpack(x), "DLPack"),
    ],
)
def test_what_is_lacking_fails_by_name(call, name):
    with simamp.simulate("cpu"), pytest.raises(UnsupportedError, match=name):
        call(paddle.eye(2))
