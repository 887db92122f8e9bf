"""A program's variables in Paddle's two pickles: one of parameters, one of optimizer state."""

import pickle
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.files import replacing
from simamp.framework.graph.program import Program, Symbol, symbol_of
from simamp.framework.graph.replay import Scope
from simamp.framework.places import device_at
from simamp.framework.tensor import Tensor, imported
from simamp.framework.unpickling import damaged, unpickle

PARAMETERS_SUFFIX, OPTIMIZER_SUFFIX = ".pdparams", ".pdopt"


def variables(program: Program) -> dict[str, Symbol]:
    """All that the scope keeps for it between runs."""
    symbols = (*map(symbol_of, program.parameters.values()), *program.needed)
    return {x.name: x for x in symbols if x is not None and x.persistent}


def rates(program: Program) -> dict[str, Array]:
    """Python supplies these for each run, but Paddle does not load a file that lacks them."""
    return {
        f"learning_rate_{index}": np.array(rate(), symbol.dtype)
        for index, (symbol, rate) in enumerate(program.supplied.items())
    }


def write(prefix: str, program: Program, scope: Scope, protocol: int) -> None:
    forward = (call for call in program.calls if call.key.phase == "forward")
    of_model = {*program.parameters, *(name for call in forward for name in call.input_arg_names)}
    parameters: dict[str, Array] = {}
    state = rates(program)
    for name in variables(program):
        (parameters if name in of_model else state)[name] = _held(scope, name).numpy()
    with (
        replacing(Path(prefix + PARAMETERS_SUFFIX)) as parameters_file,
        replacing(Path(prefix + OPTIMIZER_SUFFIX)) as state_file,
    ):
        pickle.dump(parameters, parameters_file, protocol)
        pickle.dump(state, state_file, protocol)


def read(prefix: str) -> dict[str, Array]:
    """A model that is not to be trained further needs no file of optimizer state."""
    state = Path(prefix + OPTIMIZER_SUFFIX)
    return _arrays(Path(prefix + PARAMETERS_SUFFIX)) | (_arrays(state) if state.exists() else {})


def _arrays(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        loaded = unpickle(file, path)
    if not isinstance(loaded, dict):
        raise damaged(path, "it holds no dict of arrays")
    return loaded


def _held(scope: Scope, name: str) -> Tensor:
    if (variable := scope.find_var(name)) is None:
        raise RuntimeError(
            f"(NotFound) The variable {name} is not initialized. Run the startup program first."
        )
    return variable


def restore(scope: Scope, symbols: Mapping[str, Symbol], state: Mapping[str, Array]) -> None:
    """Either all of `symbols` get their values, or none does."""
    arrays = {name: imported(state[name]) for name in symbols}
    for name, array in arrays.items():
        symbol, present = symbols[name], scope.find_var(name)
        # Until `amp_init`, the scope holds float32 where the program takes half precision.
        dtypes = (symbol.dtype, symbol.dtype if present is None else present._array.dtype)
        fits = array.shape == symbol.shape and array.dtype in dtypes
        assert fits, (
            f"The program needs [{name}] as {symbol.dtype} of shape {list(symbol.shape)}, but it "
            f"was saved as {array.dtype} of shape {list(array.shape)}."
        )
    for name, array in arrays.items():
        scope.variables[name] = Tensor._of(array, device_at(None))
