"""`to_static`, and saving and loading functions and layers."""

import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simamp.framework.dtypes import numpy_dtype
from simamp.framework.graph import saved, structure
from simamp.framework.graph.export import Spec, export
from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor
from simamp.paddle.jit.dy2static.program_translator import StaticFunction
from simamp.paddle.jit.translated_layer import TranslatedLayer
from simamp.paddle.nn import Layer
from simamp.paddle.static.input import InputSpec

__all__ = ["load", "save", "to_static"]

#: These choose among Paddle's ways to lay out its own files. Hooks are always saved.
_LAYOUT_OPTIONS = frozenset({"clip_extra", "combine_params", "skip_prune_program", "with_hook"})
_LACKING_OPTIONS = frozenset(
    {"input_names_after_prune", "output_spec", "separate_parameters", "skip_forward"}
)


def to_static(
    function: Callable[..., object] | None = None,
    input_spec: Sequence[object] | None = None,
    build_strategy: object = None,
    backend: str | None = "CINN",
    **kwargs: object,
) -> Callable[..., object]:
    refuse("jit.to_static", build_strategy=build_strategy)
    # Only builds with CINN use `backend`, and the modelled ones have none.
    if function is None:
        return functools.partial(to_static, input_spec=input_spec)
    if not isinstance(function, Layer):
        return StaticFunction(function, input_spec)
    vars(function)["forward"] = StaticFunction(function.forward, input_spec)
    return function


def save(
    layer: Layer | Callable[..., object],
    path: str,
    input_spec: Sequence[object] | None = None,
    **configs: object,
) -> None:
    if not callable(layer):
        raise TypeError(
            "The input of paddle.jit.save should be 'Layer' or 'Function', but received input "
            f"type is {type(layer)}."
        )
    if not os.path.basename(path):
        raise ValueError("The input path MUST be format of dirname/file_prefix.")
    _check_options("save", configs, _LAYOUT_OPTIONS | _LACKING_OPTIONS)
    refuse("jit.save", **{name: configs.get(name) for name in sorted(_LACKING_OPTIONS)})
    function = layer.forward if isinstance(layer, Layer) else layer
    layout, inputs = structure.flattened(_arguments(function, input_spec), (InputSpec, Tensor))
    owner = layer if isinstance(layer, Layer) else _owner(function)
    has_hooks = owner._forward_pre_hooks or owner._forward_post_hooks

    def called(tensors: list[Tensor]) -> object:
        args, kwargs = structure.filled(layout, tensors)
        with _evaluating(owner):
            return (layer if has_hooks else function)(*args, **kwargs)

    variables = {x.name: x for x in (*owner.parameters(), *owner.buffers())}
    saved.write(os.fspath(path), export(called, _specs(inputs), variables))


def load(path: str, **configs: str | None) -> TranslatedLayer:
    """`path` is what `save` was given, or else the folder of the files that `configs` name."""
    _check_options("load", configs, {"model_filename", "params_filename"})
    files = {"model_filename": saved.PROGRAM_SUFFIX, "params_filename": saved.TENSORS_SUFFIX}
    paths = (
        Path(path, name) if (name := configs.get(option)) else Path(os.fspath(path) + suffix)
        for option, suffix in files.items()
    )
    program, variables = saved.read(*paths)
    return TranslatedLayer({"forward": program}, variables)


def _check_options(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise ValueError(
                f"The additional config ({name}) of `paddle.jit.{function}` is not supported."
            )


def _arguments(function: object, input_spec: Sequence[object] | None) -> object:
    """Those by position and those by name, with a spec or an example for each tensor."""
    if input_spec is not None:
        if not isinstance(input_spec, list | tuple):
            raise TypeError(f"The input input_spec should be 'list', not {type(input_spec)}.")
        return input_spec, {}
    if isinstance(function, StaticFunction) and function.example is not None:
        return function.example
    raise ValueError(
        "No valid transformed program for this function. Give jit.save or to_static an "
        "input_spec, or call what to_static gave once."
    )


def _specs(inputs: Sequence[Any]) -> dict[str, Spec]:
    specs = {
        (isinstance(x, InputSpec) and x.name) or f"_jst.{index}": Spec(
            tuple(x.shape), numpy_dtype(x.dtype)
        )
        for index, x in enumerate(inputs)
    }
    if len(specs) < len(inputs):
        raise ValueError("Each InputSpec must have a name of its own.")
    return specs


def _owner(function: object) -> Layer:
    """The layer whose method it is, or else an empty one."""
    owner = getattr(getattr(function, "dygraph_function", function), "__self__", None)
    return owner if isinstance(owner, Layer) else Layer()


@contextmanager
def _evaluating(layer: Layer) -> Iterator[None]:
    """Afterwards its attributes are as before, and so hold no tensor of the program."""
    tables = [table for each in layer.sublayers(True) for table in (vars(each), each._buffers)]
    before = [dict(table) for table in tables]
    layer.eval()
    try:
        yield
    finally:
        for table, old in zip(tables, before, strict=True):
            table.clear()
            table.update(old)
