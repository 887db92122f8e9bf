"""AMP under the names that PyTorch programs use."""

from typing import Any

from simamp.paddle.amp import GradScaler, auto_cast

__all__ = ["GradScaler", "autocast"]


def autocast(enabled: bool = True, dtype: Any = "float16", cache_enabled: bool = True) -> Any:
    return auto_cast(enable=enabled, dtype=dtype)
