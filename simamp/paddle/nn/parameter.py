"""The class of parameters, under its short name."""

from simamp.framework.tensor import Parameter

__all__ = ["Parameter"]
