"""numba's cache on disk, made safe to lose: what cannot be read or written is compiled anew."""

# mypy: allow-untyped-calls

import hashlib
import pickle
from contextlib import suppress
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps


class _Checksummed(CompileResultCacheImpl):
    """Damaged machine code would crash the process, or give other bits."""

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        data = dumps(super().reduce(compiled))
        return hashlib.sha256(data).digest(), data

    def rebuild(self, target_context: Any, payload: tuple[bytes, bytes]) -> Any:
        checksum, data = payload
        if hashlib.sha256(data).digest() != checksum:
            raise ValueError("this cached kernel is damaged")
        return super().rebuild(target_context, pickle.loads(data))


class ForgivingCache(FunctionCache):
    _impl_class = _Checksummed

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:
            with suppress(OSError):
                self.flush()  # Saving reads the index too, so a damaged one must go.
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)
