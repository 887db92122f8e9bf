"""Small helpers."""

from simamp.paddle.utils import download, unique_name
from simamp.paddle.utils.lazy_import import try_import
