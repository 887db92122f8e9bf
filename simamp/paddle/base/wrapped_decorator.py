"""Paddle's name for `contextmanager`."""

from contextlib import contextmanager

__all__ = ["signature_safe_contextmanager"]

signature_safe_contextmanager = contextmanager
