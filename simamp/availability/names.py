"""From a name that a user typed to the ops that it stands for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from simamp.device import Device
from simamp.device.kernels import known_ops, table_names
from simamp.errors import InputError
from simamp.framework.op_names import names_of
from simamp.ops import OPS


class Use(NamedTuple):
    """An op that a name stands for."""

    op: str
    devices: list[Device]
    #: The argument with which an API issues it, as in `mode='bilinear'`, if it takes one.
    given: str = ""


def uses_of(name: str, devices: Sequence[Device]) -> list[Use]:
    bare = name.removeprefix("paddle.").removeprefix("_C_ops.")
    if "." not in bare and (ops := _ops_named(bare)):
        if "_C_ops." in name:  # There `sum` is a reduction, and never the legacy op of that name.
            ops = [op for op in ops if names_of(op).c_ops == bare] or ops
        if "_C_ops." in name or bare == name:
            return [Use(op, list(devices)) for op in ops]
    if bare == name and any(name in device.paddle.kernels.ops for device in devices):
        return [Use(name, list(devices))]
    # Only now, since an op's name is answered without loading Paddle's API.
    from simamp.availability import api, tracing

    path, keywords = api.parsed(name)
    if (target := api.find(path)) is None:
        known = api.neighbours(path) + ([] if "." in bare else list(_spellings()))
        raise InputError(
            f"{path} is neither an op nor a name in {api.searched()}. {_hint(path, known)}"
        )
    return [Use(*found) for found in tracing.ops_issued(name, target, keywords, devices)]


def _ops_named(name: str) -> list[str]:
    """A gradient goes by its op, and so does an op that works in place."""
    spellings = _spellings()
    forward = name.removesuffix("_grad")
    tried = (name,) if name in OPS else (forward.rstrip("_"), name)
    return next((spellings[each] for each in tried if each in spellings), [])


@cache
def _spellings() -> Mapping[str, list[str]]:
    """The legacy names for each of Paddle's names. `sum` and `mean` each name two ops."""
    spellings = defaultdict(list)
    for legacy, (names, _) in OPS.items():
        for spelling in {form for name in names if name for form in (name, name.rstrip("_"))}:
            spellings[spelling].append(legacy)
    listed = known_ops(*sorted(table_names()))
    for legacy in sorted(listed | {name.removesuffix("_grad") for name in listed}):
        for spelling in (legacy, names_of(legacy).phi):
            spellings.setdefault(spelling, [legacy])
    return dict(spellings)


def _hint(name: str, known: list[str]) -> str:
    def last(path: str) -> str:
        return path.rpartition(".")[2].lower()

    by_ending = {last(each): each for each in known}
    if close := get_close_matches(last(name), by_ending):
        return f"Did you mean {' or '.join(by_ending[each] for each in close)}?"
    return "Give an op such as matmul_v2, or an API such as F.relu6 or nn.Conv2D."
