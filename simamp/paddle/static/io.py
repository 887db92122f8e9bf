"""Inference models, which simamp lacks."""

from simamp.framework.lacking import absent_function

__all__ = ["load_inference_model", "save_inference_model"]

load_inference_model = absent_function("static.load_inference_model")
save_inference_model = absent_function("static.save_inference_model")
