"""PIR's names for the parts of a program."""

from simamp.paddle.static.builder import Variable
from simamp.paddle.static.program import Call, Program

Value, Operation, Block = Variable, Call, Program
