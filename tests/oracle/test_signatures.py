import inspect
from enum import Enum

import pytest

from tools.api_coverage import NAMESPACES, find, provided

# Users get these from Paddle and do not construct them, or Paddle defines them elsewhere.
NOT_COMPARED = {
    "HybridCommunicateGroup",
    "Parameter",
    "ReduceOp",
    "StaticFunction",
    "Variable",
    "clear_gradients",
    "desc",
    "get_defining_op",
    "is_parameter",
    "no_grad",
    "numpy",
}
# The first release gave them the signatures of `distributed`'s, and programs rest on that.
AS_RELEASED = {
    ("distributed.fleet", name)
    for name in ("all_reduce", "barrier_worker", "worker_index", "worker_num")
}
ONLY_WITH_A_CARD = {"empty_cache", "memory_allocated", "memory_reserved"}
NEWER_THAN_THE_WHEEL = {"is_enabled", "get_scale"} | {
    f"{verb}_{setting}"
    for verb in ("get", "set")
    for setting in ("growth_factor", "backoff_factor", "growth_interval")
}


def default_of(value):
    if isinstance(value, Enum) and not isinstance(value, int):
        return value.name
    return (
        value.__name__
        if inspect.isclass(value)
        else list(value)
        if isinstance(value, tuple)
        else value
    )


def described(function, is_method):
    """No caller names a method's first parameter, or sees the order of keywords."""
    parameters = [
        (p.name, p.kind, default_of(p.default))
        for p in inspect.signature(function).parameters.values()
    ]
    keywords = [p for p in parameters if p[1] is inspect.Parameter.KEYWORD_ONLY]
    return [p for p in parameters[is_method:] if p not in keywords] + sorted(keywords)


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_signatures_are_paddles(real, namespace):
    home = find(real, namespace)
    for name, ours in provided(namespace).items():
        if name in NOT_COMPARED | NEWER_THAN_THE_WHEEL or (namespace, name) in AS_RELEASED:
            continue
        if namespace == "device" and name in ONLY_WITH_A_CARD:
            continue
        theirs = getattr(home, name)
        try:
            expected = described(theirs, inspect.isclass(home))
        except (TypeError, ValueError):  # A property, or bound from C++ without a signature.
            continue
        takes_anything = [p[0] for p in expected] == ["args", "kwargs"]
        assert takes_anything or described(ours, inspect.isclass(home)) == expected, name
