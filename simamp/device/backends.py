"""What each kind of place implies, for the fields of `paddle.backend` that are left unset.

This is the one place where a place's type chooses behaviour. Released descriptors rest on it, so a
row never changes: a later revision sets the field instead.
"""

from typing import Any

from msgspec import UNSET, structs

from simamp.device.schema import Backend, Paddle, Place


def implied_by(place: Place) -> dict[str, Any]:
    gpu, xpu = place.type == "gpu", place.type == "xpu"
    return {
        "fused_linear": gpu,
        "scalar_division": "scale" if xpu else "div_scale",
        "mixed_add": (gpu or xpu) and not place.rocm,
        "lists_unsupported_ops": gpu or xpu,
        "sharding_average": "in-reduce" if gpu else "before-reduce",
        "switches": "cuda" if gpu else "xpu" if xpu else "none",
        "widens_float16_conv": place.generation >= 3,
        "transducer_takes_logits": gpu,
        "skips_batch_norm_of_one": not xpu,
        "ties_share_gradient": not xpu,
        "sign_keeps_nan": False,
        "leaky_relu_passes_zero": False,
        "long_bfloat16_softmax": True,
        "attention": "chosen" if gpu else "flash" if xpu else "math",
    }


def completed(paddle: Paddle) -> Backend:
    unset = {
        name: value
        for name, value in implied_by(paddle.place).items()
        if getattr(paddle.backend, name) is UNSET
    }
    return structs.replace(paddle.backend, **unset)


def departures(paddle: Paddle) -> dict[str, Any]:
    """The fields that are set to something else than the place implies."""
    return {
        name: stated
        for name, value in implied_by(paddle.place).items()
        if (stated := getattr(paddle.backend, name)) not in (UNSET, value)
    }
