"""The data loader, where old programs look for it."""

from simamp.paddle.base.reader import DataLoader

__all__ = ["DataLoader"]
