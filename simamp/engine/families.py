"""Kernel families: where a device's kernel is another algorithm than an op's own formula."""

from collections.abc import Callable
from typing import Any, Concatenate, Literal, TypeVar

from simamp.device import Arithmetic
from simamp.device.evidence import Grade

OpT = TypeVar("OpT")
Direction = Literal["forward", "backward"]
#: Takes the op, then what its `forward` or `backward` takes. It declines a call by giving None.
Kernel = Callable[Concatenate[OpT, Arithmetic, ...], Any]

#: The rule that every op rests on: where its kernel rounds, and what it fuses.
KERNEL = "the kernel's steps"

_families: dict[str, "Family"] = {}


class Family:
    """The kernels that `paddle.kernels.family` names in a descriptor.

    A call goes to the family's own kernels, then to those of its `base`, and then to the op's
    formula, until one takes it. A kernel serves exactly one class of op, and not its subclasses.
    """

    def __init__(
        self, name: str, base: "Family | None" = None, evidence: Grade = "assumed"
    ) -> None:
        self._base = base
        #: Of its own kernels. Those of its base lack whatever it adds, so they are assumed.
        self.evidence = evidence
        self._confirmed: dict[tuple[type, Direction], Grade] = {}
        self._kernels: dict[tuple[type, Direction], list[Kernel[Any]]] = {}
        _families[name] = self

    def forward(self, kind: type[OpT]) -> Callable[[Kernel[OpT]], Kernel[OpT]]:
        return self._adding(kind, "forward")

    def backward(self, kind: type[OpT]) -> Callable[[Kernel[OpT]], Kernel[OpT]]:
        return self._adding(kind, "backward")

    def confirm(self, direction: Direction, *kinds: type, evidence: Grade | None = None) -> None:
        """The formulas of these ops are already what the family's kernels compute."""
        for kind in kinds:
            self._confirmed[kind, direction] = evidence or self.evidence

    def grade(self, kind: type, direction: Direction, kernel: Kernel[Any] | None) -> Grade:
        """The evidence for a call that `kernel` took or, with None, the op's formula."""
        if kernel is None:
            return self._confirmed.get((kind, direction), "assumed")
        return self.evidence if kernel in self._kernels.get((kind, direction), ()) else "assumed"

    def kernels(self, kind: type[OpT], direction: Direction) -> list[Kernel[OpT]]:
        own = self._kernels.get((kind, direction), [])
        return own if self._base is None else own + self._base.kernels(kind, direction)

    def _adding(
        self, kind: type[OpT], direction: Direction
    ) -> Callable[[Kernel[OpT]], Kernel[OpT]]:
        def add(kernel: Kernel[OpT]) -> Kernel[OpT]:
            self._kernels.setdefault((kind, direction), []).append(kernel)
            return kernel

        return add


#: Nothing but the ops' own formulas.
GENERIC = Family("generic")


def call_kernel(op: object, direction: Direction, on: Arithmetic, *operands: Any) -> Any:
    """Run the first kernel that takes the call on the device of `on`."""
    family = _families[on.device.paddle.kernels.family]
    kernel: Kernel[Any] | None
    for kernel in family.kernels(type(op), direction):
        if (results := kernel(op, on, *operands)) is not None:
            break
    else:
        kernel, results = None, getattr(op, direction)(on, *operands)
    if on.grounds is not None:
        # A descriptor that was altered no longer stands for the kernels that were read.
        is_altered = on.device.paddle.kernels.evidence == "assumed"
        on.rests_on("assumed" if is_altered else family.grade(type(op), direction, kernel), KERNEL)
    return results
