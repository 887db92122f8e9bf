"""The optimizer wrapper of the bfloat16 rewrite, which simamp lacks."""

from simamp.framework.lacking import absent_function

__all__ = ["decorate_bf16"]

decorate_bf16 = absent_function("static.amp.bf16.decorate_bf16")
