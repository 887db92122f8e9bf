"""Paddle's name for `contextmanager`."""

from contextlib import contextmanager

signature_safe_contextmanager = contextmanager
