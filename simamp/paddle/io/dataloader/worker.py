"""What a dataset may ask about the worker that reads it."""

__all__ = ["get_worker_info"]


def get_worker_info() -> None:
    """There are no workers."""
