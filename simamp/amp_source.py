"""Loading Paddle's own `amp` package from a folder, on top of simamp's engine, in place of ours."""

import copy
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from simamp import paddle
from simamp.engine.machine import Machine, current_machine, watching_switches
from simamp.errors import InputError
from simamp.framework.runtime import warn
from simamp.paddle.amp.grad_scaler import in_scaler_phase

_PACKAGE = "paddle.amp"
_REEXPORTED = (
    "autocast",
    "get_autocast_cpu_dtype",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "is_autocast_enabled",
)


def check_amp_source(folder: Path) -> None:
    for name in ("__init__.py", "auto_cast.py", "grad_scaler.py"):
        if not (folder / name).is_file():
            raise InputError(
                f"--amp-source {folder}: there is no {name} in it. "
                "Give a copy of python/paddle/amp."
            )


@contextmanager
def amp_source(folder: Path) -> Iterator[None]:
    """`import paddle` must already mean simamp's."""
    check_amp_source(folder)
    package = _load(folder)
    with (
        _rebound(paddle, amp=package, **{name: getattr(package, name) for name in _REEXPORTED}),
        _rebound(paddle.cuda.amp, GradScaler=package.GradScaler, auto_cast=package.auto_cast),
    ):
        modules = [
            module for name, module in sys.modules.items() if name.startswith(f"{_PACKAGE}.")
        ]
        _route_events(package, modules)
        with watching_switches(_GlobalsByMachine(package, modules)):
            yield


@contextmanager
def _rebound(module: ModuleType, **names: Any) -> Iterator[None]:
    before = {name: getattr(module, name) for name in names}
    vars(module).update(names)
    try:
        yield
    finally:
        vars(module).update(before)


def _load(folder: Path) -> Any:
    spec = spec_from_file_location(
        _PACKAGE, folder / "__init__.py", submodule_search_locations=[str(folder)]
    )
    assert spec is not None
    assert spec.loader is not None
    import_module("paddle")
    for name in [name for name in sys.modules if name.startswith(f"{_PACKAGE}.")]:
        del sys.modules[name]
    package = sys.modules[_PACKAGE] = module_from_spec(spec)
    try:
        spec.loader.exec_module(package)
    except Exception as error:
        raise InputError(
            f"--amp-source {folder}: loading it failed with {type(error).__name__}: {error}"
        ) from None
    return package


def _route_events(package: Any, modules: list[ModuleType]) -> None:
    """Give its warnings and its scaler's ops the events that ours have."""
    for module in modules:
        if vars(module).get("warnings") is warnings:
            vars(module)["warnings"] = SimpleNamespace(**vars(warnings) | {"warn": warn})
    for name in ("__init__", "scale", "_unscale", "_update"):
        setattr(package.AmpScaler, name, in_scaler_phase(getattr(package.AmpScaler, name)))


class _Globals(dict[int, Any]):
    """One Machine's values of the source's globals."""


class _GlobalsByMachine:
    """The source keeps its state in module globals. These are swapped whenever the Machine is."""

    def __init__(self, package: Any, modules: list[ModuleType]) -> None:
        self._slots: list[tuple[Any, str]] = [
            (module, name)
            for module in modules
            for name, value in vars(module).items()
            if not name.startswith("__") and _is_state(value)
        ]
        self._slots.append((package.debugging.TensorCheckerConfig, "current_step_id"))
        self._pristine = copy.deepcopy(self._values())
        self._owner = current_machine().state(_Globals)
        self._owner.update(self._values())

    def _values(self) -> dict[int, Any]:
        return {index: getattr(*slot) for index, slot in enumerate(self._slots)}

    def __call__(self, machine: Machine) -> None:
        self._owner.update(self._values())
        self._owner = machine.state(_Globals)
        if not self._owner:
            self._owner.update(copy.deepcopy(self._pristine))
        for index, slot in enumerate(self._slots):
            setattr(*slot, self._owner[index])


def _is_state(value: object) -> bool:
    is_own_instance = type(value).__module__.startswith(_PACKAGE)
    return is_own_instance or isinstance(value, bool | int | list | dict | set | None)
