"""The class of parameters, under its short name."""

from simamp.framework.parameters import Parameter

__all__ = ["Parameter"]
