"""Backward passes and hooks: the tape, in terms of tensors."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from simamp.arithmetic.formats import FLOAT32, HALVES
from simamp.device import Device
from simamp.engine.execute import execute
from simamp.engine.keeping import Keeper, Packing
from simamp.engine.tape import Edge, Flow, Hook, Leaf, Pass, edge_to
from simamp.errors import InputError, UnsupportedError
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.runtime import composition, current_machine, grad_mode
from simamp.framework.tensor import Tensor, method, run
from simamp.ops.creation import Cast, Full, FullLike, filled
from simamp.strictness import is_strict

Tensors = Tensor | Sequence[Tensor]
#: The gradients that a backward pass starts from. None stands for ones.
Seeds = Tensor | Sequence[Tensor | None] | None
GradientHook = Callable[[Tensor | None], Tensor | None]
Item = TypeVar("Item")


def run_backward(tensors: Tensors, gradients: Seeds = None, retain_graph: bool = False) -> None:
    machine = current_machine()
    if _has_duplicates(tensors):
        paddle_rejects(AssertionError("The argument 'tensors' contains duplicate paddle.Tensor."))
    machine.backward_depth += 1
    try:
        Pass(machine).into_leaves(_roots(tensors, gradients), retain_graph=retain_graph)
    finally:
        machine.backward_depth -= 1
    hooks, machine.after_backward = machine.after_backward, []
    with machine.scope(phase="backward"), grad_mode(False):
        for hook in hooks:
            hook()


def partial_gradients(
    outputs: Tensors, inputs: Tensors, gradients: Seeds, blocked: Tensors, *, create_graph: bool
) -> list[Tensor | None]:
    """The gradient of each input, or None if the outputs do not depend on it."""
    machine, wanted = current_machine(), _listed(inputs)
    for role, tensors in (("inputs", wanted), ("outputs", outputs)):
        if _has_duplicates(tensors):
            paddle_rejects(RuntimeError(f"(AlreadyExists) {role} contain duplicate tensor."))
    if any(map(_lacks_node, wanted)):
        paddle_rejects(SystemError("(Fatal) paddle.grad: an input has no grad op."))
    edges = [edge_to(x) for x in wanted]
    walk = Pass(machine, is_taped=create_graph and machine.grad_enabled)
    reached = walk.towards(edges, _roots(outputs, gradients), set(map(edge_to, _listed(blocked))))
    return [
        tensor_of(reached[edge], x._place, stop_gradient=not create_graph)
        if edge in reached
        else None
        for x, edge in zip(wanted, edges, strict=True)
    ]


def tensor_of(flow: Flow, place: Device, *, stop_gradient: bool) -> Tensor:
    tensor = Tensor._of(flow.array, place)
    tensor._edge, tensor._stop_gradient = flow.edge, stop_gradient
    return tensor


def flow_of(tensor: Tensor, *, is_taped: bool) -> Flow:
    return Flow(tensor._array, edge_to(tensor) if is_taped and not tensor._stop_gradient else None)


def _listed(tensors: Tensor | Iterable[Item]) -> Sequence[Tensor | Item]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _has_duplicates(tensors: Tensors) -> bool:
    return len(set(map(id, _listed(tensors)))) < len(_listed(tensors))


def _roots(tensors: Tensors, gradients: Seeds) -> list[tuple[Edge, Flow]]:
    outputs = _listed(tensors)
    seeds = [None] * len(outputs) if gradients is None else _listed(gradients)
    assert len(seeds) == len(outputs), "The length of grad_tensors must be equal to tensors"
    with current_machine().scope(phase="backward"):
        return [
            (edge_to(y), _start(y, seed))
            for y, seed in zip(outputs, seeds, strict=True)
            if not (y._stop_gradient or _lacks_node(y))
        ]


def _lacks_node(x: Tensor) -> bool:
    return x._is_bare_copy and x._edge is None


def _start(output: Tensor, seed: Tensor | None) -> Flow:
    machine, shape, dtype = current_machine(), output._array.shape, output._array.dtype
    if seed is not None and not output._is_initialized():
        return flow_of(seed, is_taped=True)  # A pipeline frees an output once it has sent it.
    if seed is not None:
        assert seed.shape == output.shape, (
            f"Tensor shape not match: a tensor of shape {list(shape)} cannot take a gradient of "
            f"shape {list(seed.shape)}."
        )
        if seed.dtype != output.dtype:
            seed = run(Cast(dtype), seed)
        return flow_of(seed, is_taped=True)
    if -1 in output.shape:
        (ones,) = execute(machine, output._place, FullLike(1, dtype), (output._array,))
    else:
        (ones,) = execute(machine, output._place, Full(shape, dtype, 1), ())
    assert ones is not None
    return Flow(ones)


def widen_gradients(parameters: Iterable[Tensor]) -> None:
    for parameter in parameters:
        gradient = parameter._grad
        if gradient is not None and gradient._array.dtype in HALVES:
            inputs = (gradient._array,)
            (wide,) = execute(
                current_machine(), gradient._place, Cast(FLOAT32), inputs, "master_grad"
            )
            assert wide is not None
            gradient._rebind(wide)


def with_gradients(parameters: Iterable[Tensor]) -> list[tuple[Tensor, Tensor]]:
    """Each parameter that has a gradient, and that gradient. A `main_grad` stands in for it."""
    pairs = ((p, getattr(p, "main_grad", None)) for p in parameters)
    chosen = ((p, p.grad if main is None else main) for p, main in pairs)
    return [(parameter, gradient) for parameter, gradient in chosen if gradient is not None]


@contextmanager
def calling_back() -> Iterator[None]:
    """Paddle turns what the user's code raises in a backward pass into an OSError."""
    try:
        yield
    except Exception as error:
        if not is_strict() or isinstance(error, InputError | UnsupportedError):
            raise
        raise OSError(f"(External) {type(error).__name__}: {error}") from error


class HookHandle:
    def __init__(self, tensor: Tensor, hook: Hook) -> None:
        self._node, slot = edge_to(tensor)
        self._entry = slot, hook
        self._node.hooks += (self._entry,)

    def remove(self) -> bool:
        before = self._node.hooks
        self._node.hooks = tuple(entry for entry in before if entry is not self._entry)
        return self._node.hooks != before


@method
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
    if self._stop_gradient:
        raise RuntimeError("Cannot register hook on a tensor that stop gradient.")
    return _hook_into(self, lambda gradient: None if gradient is None else hook(gradient))


@method
def _register_grad_hook(self: Tensor, hook: GradientHook) -> int:
    """It takes a frozen tensor too, and the hook gets None for a gradient that was used up."""
    handles = vars(self).setdefault("_hook_handles", [])
    handles.append(_hook_into(self, hook))
    return len(handles) - 1


@method
def _remove_grad_hook(self: Tensor, hook_id: int) -> bool:
    handles = vars(self).get("_hook_handles", [])
    return 0 <= hook_id < len(handles) and handles[hook_id].remove()


def _hook_into(tensor: Tensor, hook: GradientHook) -> HookHandle:
    place, is_on_leaf = tensor._place, tensor.is_leaf

    def on_flow(walk: Pass, flow: Flow | None) -> Flow | None:
        if is_on_leaf and walk.targets is not None:
            return flow
        if flow is None:
            with calling_back():
                made = hook(None)
            return None if made is None else flow_of(made, is_taped=walk.is_taped)
        given = Tensor._of(flow.array, place)._new_gradient(flow.array)
        if flow.edge is not None:
            given._edge, given._stop_gradient = flow.edge, False
        tapes = walk.machine.grad_enabled and (walk.is_taped or composition() >= 2)
        with calling_back(), grad_mode(tapes):
            result = hook(given)
        onward = _in_place_of(given, result)
        return flow_of(onward, is_taped=walk.is_taped) if onward._is_initialized() else None

    return HookHandle(tensor, on_flow)


def _in_place_of(given: Tensor, result: object) -> Tensor:
    if result is None:
        return given
    if not isinstance(result, Tensor):
        raise TypeError(f"A hook must return a Tensor or None, not {type(result).__name__}.")
    for what in ("dtype", "place"):
        if (before := getattr(given, what)) != (after := getattr(result, what)):
            change = f"{what} of tensor before({before}) and after({after}) hook"
            paddle_rejects(RuntimeError(f"(PermissionDenied) The {change} are not consistent"))
    return result


@method
def _register_backward_hook(self: Tensor, hook: Callable[[], object]) -> None:
    leaf = edge_to(self).node
    if self._stop_gradient or not isinstance(leaf, Leaf):
        raise ValueError("(InvalidArgument) Only a leaf that needs a gradient takes this hook.")
    leaf.watchers += (hook,)


@method
def retain_grads(self: Tensor) -> None:
    """Unlike a leaf, the tensor holds only the gradient of the latest pass."""
    owner = weakref.ref(self)

    def keep(walk: Pass, flow: Flow | None) -> Flow | None:
        if flow is not None and (tensor := owner()) is not None:
            tensor._grad = tensor._new_gradient(flow.array)
        return flow

    if not self.is_leaf and not self._retains_gradient:
        self._retains_gradient = True
        HookHandle(self, keep)


@method
def clear_gradient(self: Tensor, set_to_zero: bool = True, /) -> None:
    if (gradient := self.grad) is None:
        return
    if set_to_zero:
        gradient._write(filled(gradient._array.shape, 0, gradient._array.dtype))
        self._grad_is_cleared = True
    else:
        self._grad = None


def keeper() -> Keeper:
    return current_machine().thread_state(Keeper)


def register_saved_tensors_hooks(
    pack: Callable[[Tensor], object], unpack: Callable[[object], Tensor]
) -> None:
    if keeper().packing is not None:
        raise ValueError("(InvalidArgument) Only one pair of hooks is allowed at a time.")
    keeper().packing = Packing(pack, unpack)


def reset_saved_tensors_hooks() -> None:
    keeper().packing = None
