"""PIR's names for the parts of a program."""

from simamp.framework.graph.program import Call as Operation
from simamp.framework.graph.program import Program
from simamp.framework.graph.program import Program as Block
from simamp.framework.graph.variable import Value
from simamp.paddle.pir import core

__all__ = ["Block", "Operation", "Program", "Value", "core"]
