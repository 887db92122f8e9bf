"""Control flow in a program, which simamp lacks."""

from simamp.framework.lacking import absent_function

__all__ = ["cond", "while_loop"]

cond = absent_function("static.nn.cond")
while_loop = absent_function("static.nn.while_loop")
