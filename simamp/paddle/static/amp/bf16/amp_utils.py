"""The bfloat16 rewrite, which simamp lacks."""

from simamp.framework.lacking import absent_function

__all__ = ["bf16_guard", "cast_model_to_bf16", "convert_float_to_uint16", "rewrite_program_bf16"]

bf16_guard = absent_function("static.amp.bf16.bf16_guard")
cast_model_to_bf16 = absent_function("static.amp.bf16.cast_model_to_bf16")
convert_float_to_uint16 = absent_function("static.amp.bf16.convert_float_to_uint16")
rewrite_program_bf16 = absent_function("static.amp.bf16.rewrite_program_bf16")
