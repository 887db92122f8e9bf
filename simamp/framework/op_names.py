"""Translating the op names in Paddle's tables, which also hold ops that simamp lacks."""

from simamp.engine.registry import Names
from simamp.ops import OPS


def names_of(legacy: str) -> Names:
    if legacy.endswith("_grad"):
        return names_of(legacy.removesuffix("_grad")).of_gradient()
    return OPS[legacy].names if legacy in OPS else Names.of(legacy)


def phi_name(legacy: str) -> str:
    return names_of(legacy).phi
