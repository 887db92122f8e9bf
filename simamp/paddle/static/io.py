"""Inference models, in the files of `jit.save`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simamp.framework.graph import saved
from simamp.framework.graph.export import Exported
from simamp.framework.graph.program import Program, as_array
from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor
from simamp.paddle.base.executor import Executor, global_scope
from simamp.paddle.pir.core import default_main_program

__all__ = ["load_inference_model", "save_inference_model"]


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
