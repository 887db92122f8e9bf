"""The lists of the bfloat16 rewrite, which simamp lacks."""

from simamp.framework.lacking import absent_class

__all__ = ["AutoMixedPrecisionListsBF16"]

AutoMixedPrecisionListsBF16 = absent_class("static.amp.bf16.AutoMixedPrecisionListsBF16")
