"""Checkpoints of programs, and inference models in the files of `jit.save`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simamp.arithmetic.formats import Array
from simamp.framework.graph import checkpoint, saved
from simamp.framework.graph.export import Exported
from simamp.framework.graph.program import Program, as_array
from simamp.framework.lacking import lacks, refuse
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Tensor
from simamp.paddle.base.executor import Executor, global_scope
from simamp.paddle.pir.core import default_main_program

__all__ = [
    "load", "load_inference_model", "load_program_state", "save", "save_inference_model",
    "set_program_state",
]  # fmt: skip


def save(program: Program, model_path: str, protocol: int = 4, **configs: Any) -> None:
    """Writes the variables. Paddle also writes the ops, which its `load` does not read."""
    _check_static("save")
    protocol = configs.pop("pickle_protocol", protocol)
    refuse("static.save", **configs)
    assert os.path.basename(model_path), f"model_path must end in a file's name: {model_path!r}"
    if not isinstance(protocol, int) or not 2 <= protocol <= 4:
        raise ValueError(f"Expected 1<'protocol'<5, but received protocol={protocol}")
    checkpoint.write(os.fspath(model_path), program, global_scope(), protocol)


def load(
    program: Program,
    model_path: str,
    executor: Executor | None = None,
    var_list: Sequence[Tensor] | None = None,
) -> None:
    _check_static("load")
    state, wanted = load_program_state(model_path, var_list), checkpoint.variables(program)
    for name in wanted:
        assert name in state, f"Can not find [{name}] in model file [{model_path}]"
    checkpoint.restore(global_scope(), wanted, state)


def load_program_state(
    model_path: str, var_list: Sequence[Tensor] | None = None
) -> dict[str, Array]:
    """As in Paddle, `var_list` has no bearing on the files of `save`."""
    path = os.fspath(model_path)
    stem, suffix = os.path.splitext(path)
    prefix = stem if suffix in (".pdparams", ".pdopt", ".pdmodel", ".json") else path
    if os.path.exists(path) and not os.path.exists(prefix + checkpoint.PARAMETERS_SUFFIX):
        lacks(f"loading the files of save_vars or save_persistables, which {path} may hold")
    return checkpoint.read(prefix)


def set_program_state(program: Program, state_dict: Mapping[str, Array]) -> None:
    _check_static("set_program_state")
    known = checkpoint.variables(program)
    for name in known:
        assert global_scope().find_var(name) is not None, (
            f"Variable [ {name} ] is not initialized. Run the startup program first."
        )
    given = {name: symbol for name, symbol in known.items() if name in state_dict}
    checkpoint.restore(global_scope(), given, state_dict)
    used = given.keys() | checkpoint.rates(program).keys()
    if unused := [name for name in state_dict if name not in used]:
        warnings.warn(f"These are not in the program: {' '.join(unused)}", stacklevel=2)


def _check_static(function: str) -> None:
    assert is_static(), f"paddle.static.{function} needs static mode: call paddle.enable_static()."


def save_inference_model(
    path_prefix: str,
    feed_vars: Tensor | Sequence[Tensor],
    fetch_vars: Tensor | Sequence[Tensor],
    executor: Executor,
    **kwargs: Any,
) -> None:
    program: Program = kwargs.pop("program", None) or default_main_program()
    kwargs.pop("clip_extra", None)  # The files have no extra attributes.
    refuse("static.save_inference_model", **kwargs)
    whole = program.for_test()
    feeds = {x.name: x.desc for x in _listed(feed_vars)}
    if not feeds.keys() <= whole.feeds.keys():
        raise ValueError("feed_vars must be results of static.data in this program.")
    needed = replace(whole.pruned(x._array for x in _listed(fetch_vars)), feeds=feeds)
    variables = {}
    for symbol in needed.needed:
        if not symbol.persistent or (found := global_scope().find_var(symbol.name)) is None:
            raise ValueError(
                f"(NotFound) fetch_vars need {symbol.name!r}, which is neither in feed_vars nor "
                "initialized."
            )
        variables[symbol.name] = found
    saved.write(os.fspath(path_prefix), Exported(needed, variables))


def load_inference_model(
    path_prefix: str, executor: Executor, **kwargs: object
) -> list[Program | list[str] | list[Tensor]]:
    """Give the program, the names to feed and what to fetch. Its variables go into the scope."""
    refuse("static.load_inference_model", **kwargs)
    suffixes = saved.PROGRAM_SUFFIX, saved.TENSORS_SUFFIX
    program, variables = saved.read(*(Path(os.fspath(path_prefix) + end) for end in suffixes))
    global_scope().variables.update(variables)
    results = [Tensor._of(as_array(x), executor._device) for x in program.results]
    return [program, list(program.feeds), results]


def _listed(tensors: Tensor | Sequence[Tensor]) -> Sequence[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else tensors
