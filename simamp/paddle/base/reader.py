"""The data loader, where old programs look for it."""

from simamp.paddle.io import DataLoader

__all__ = ["DataLoader"]
