"""A layer that runs a saved program."""

from collections.abc import Mapping

from simamp.framework.graph import structure
from simamp.framework.graph.program import Program
from simamp.framework.graph.replay import Run, Scope
from simamp.framework.lacking import lacks
from simamp.framework.parameters import Parameter
from simamp.framework.runtime import current_machine, current_mode, grad_mode
from simamp.framework.tensor import Tensor
from simamp.paddle.nn import Layer
from simamp.paddle.static.input import InputSpec

__all__ = ["TranslatedLayer"]


class TranslatedLayer(Layer):
    """It serves for inference only."""

    def __init__(
        self, programs: Mapping[str, Program], persistable_vars: Mapping[str, Tensor]
    ) -> None:
        super().__init__()
        self._program = programs["forward"]
        for index, (name, x) in enumerate(persistable_vars.items()):
            self.add_parameter(f"param_{index}", Parameter(x, name=name))
        self.eval()

    def forward(self, *inputs: object) -> Tensor | list[Tensor]:
        """Takes the tensors that were saved as inputs, and gives those of the result, unnested."""
        machine = current_machine()
        if not current_mode().has_values:
            lacks("calling a loaded layer while a program is built")
        if self.training and machine.grad_enabled:
            lacks("training a layer from jit.load. Call its eval()")
        _, tensors = structure.flattened(inputs, (Tensor,))
        if len(tensors) != len(self._program.feeds):
            raise ValueError(
                f"The number of input is invalid, expected {len(self._program.feeds)} tensors, "
                f"but received {len(tensors)}."
            )
        scope = Scope()
        scope.variables = {parameter.name: parameter for parameter in self.parameters()}
        run = Run(self._program, scope, machine.place)
        for name, x in zip(self._program.feeds, tensors, strict=True):
            run.give(name, x)
        with grad_mode(False):
            results = run.results()
        return results[0] if len(results) == 1 else results

    def program(self, method_name: str = "forward") -> Program:
        if method_name != "forward":
            lacks("saving any method but `forward`")
        return self._program

    def _input_spec(self, method_name: str = "forward") -> list[InputSpec]:
        feeds = self.program(method_name).feeds
        return [InputSpec(x.declared_shape, x.dtype, name) for name, x in feeds.items()]
