"""Ops have two names. Lists and statistics use the legacy one; PIR and the checker, the new one."""

_NEW_NAMES = {
    "arg_max": "argmax",
    "arg_min": "argmin",
    "elementwise_add": "add",
    "elementwise_div": "divide",
    "elementwise_floordiv": "floor_divide",
    "elementwise_max": "maximum",
    "elementwise_min": "minimum",
    "elementwise_mod": "remainder",
    "elementwise_mul": "multiply",
    "elementwise_sub": "subtract",
    "fill_any_like": "full_like",
    "fill_constant": "full",
    "flatten_contiguous_range": "flatten",
    "gaussian_random": "gaussian",
    "hard_sigmoid": "hardsigmoid",
    "hard_swish": "hardswish",
    "linear_v2": "linear_v2",
    "lookup_table_v2": "embedding",
    "mean": "mean_all",
    "range": "arange",
    "size": "numel",
    "softmax_with_cross_entropy": "cross_entropy_with_softmax",
    "squeeze2": "squeeze",
    "sum": "add_n",
    "top_k_v2": "topk",
    "transpose2": "transpose",
    "uniform_random": "uniform",
    "unsqueeze2": "unsqueeze",
}


def phi_name(legacy: str) -> str:
    if legacy.endswith("_grad"):
        return f"{phi_name(legacy.removesuffix('_grad'))}_grad"
    return _NEW_NAMES.get(legacy) or legacy.removeprefix("reduce_").removesuffix("_v2")
