from simamp.paddle.incubate.nn import functional

__all__ = ["functional"]
