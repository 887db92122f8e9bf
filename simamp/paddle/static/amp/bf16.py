"""Paddle's separate bfloat16 rewrite for CPUs, which simamp lacks. Use `decorate(dtype=...)`."""

from simamp.framework.lacking import absent_class, absent_function

AutoMixedPrecisionListsBF16 = absent_class("static.amp.bf16.AutoMixedPrecisionListsBF16")
bf16_guard = absent_function("static.amp.bf16.bf16_guard")
cast_model_to_bf16 = absent_function("static.amp.bf16.cast_model_to_bf16")
convert_float_to_uint16 = absent_function("static.amp.bf16.convert_float_to_uint16")
decorate_bf16 = absent_function("static.amp.bf16.decorate_bf16")
rewrite_program_bf16 = absent_function("static.amp.bf16.rewrite_program_bf16")
