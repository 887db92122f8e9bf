"""The calls that a group of ranks can make. Each starts a task, and sends a rank only its share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.engine.execute import execute
from simamp.engine.link import Call, Lane, Parcels
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine
from simamp.framework.tasks import Task
from simamp.framework.tensor import Op, Tensor
from simamp.ops import collectives as ops

#: In the order of their numbers.
REDUCTIONS = ("sum", "max", "min", "prod", "avg")


@dataclass(frozen=True)
class Ring:
    """Ranks that work together. A root or a peer is a position in `ranks`."""

    id: int
    ranks: tuple[int, ...]

    @classmethod
    def of_all(cls) -> "Ring":
        return cls(0, tuple(range(current_machine().ranks)))

    @property
    def position(self) -> int:
        return self.ranks.index(current_machine().key.rank)

    def all_reduce(self, x: Tensor, how: str) -> Task:
        def finish(parts: list[Array]) -> None:
            _fill([x], [computed(ops.AllReduce(how), x, parts)])

        return self._start(f"all_reduce({how})", x, self._to_all(x._array), finish, [x])

    def reduce(self, x: Tensor, root: int, how: str) -> Task:
        """Ranks other than the root keep their tensor."""

        def finish(parts: list[Array]) -> None:
            if parts:
                _fill([x], [computed(ops.Reduce(how), x, parts)])

        dst = self._rank_at(root, f"reduce({how}, dst={root})")
        targets = [x] if root == self.position else []
        return self._start(f"reduce({how}, dst={dst})", x, {dst: x._array}, finish, targets)

    def broadcast(self, x: Tensor, root: int) -> Task:
        def finish(parts: list[Array]) -> None:
            _fill([x], [computed(ops.Broadcast(root), x, parts * len(self.ranks))])

        src = self._rank_at(root, f"broadcast(src={root})")
        parcels = self._to_all(x._array) if root == self.position else {}
        return self._start(f"broadcast(src={src})", x, parcels, finish, [x])

    def all_gather(self, outs: Sequence[Tensor], x: Tensor) -> Task:
        """`outs` has a tensor for each rank, or one for them all."""

        def finish(parts: list[Array]) -> None:
            _fill(outs, [computed(ops.AllGather(i), x, parts) for i in range(len(parts))])

        self._expect_room("all_gather", outs, x)
        return self._start("all_gather", x, self._to_all(x._array), finish, outs)

    def gather(self, outs: Sequence[Tensor], x: Tensor, root: int) -> Task:
        dst = self._rank_at(root, f"gather(dst={root})")
        if root == self.position:
            self._expect_room("gather", outs, x)
        else:
            outs = []
        finish = _receiver(ops.Gather(), outs)
        return self._start(f"gather(dst={dst})", x, {dst: x._array}, finish, outs)

    def scatter(self, out: Tensor, xs: Sequence[Tensor], root: int) -> Task:
        src = self._rank_at(root, f"scatter(src={root})")
        parcels = self._shares("scatter", xs, out) if root == self.position else {}
        finish = _receiver(ops.Scatter(), [out])
        return self._start(f"scatter(src={src})", out, parcels, finish, [out])

    def reduce_scatter(self, out: Tensor, xs: Sequence[Tensor], how: str) -> Task:
        def finish(parts: list[Array]) -> None:
            _fill([out], [computed(ops.ReduceScatter(how), out, parts)])

        parcels = self._shares("reduce_scatter", xs, out)
        return self._start(f"reduce_scatter({how})", out, parcels, finish, [out])

    def all_to_all(self, outs: Sequence[Tensor], parts: list[Array], sizes: list[int]) -> Task:
        """Each rank gets its one of `parts`. `sizes` says how many elements come from each."""
        sent, dtype = [part.size for part in parts], parts[0].dtype
        _expect(
            len(parts) == len(sizes) == len(self.ranks)
            and sent[self.position] == sizes[self.position]
            and all(x.dtype == dtype for x in (*parts, *(out._array for out in outs))),
            f"all_to_all among {len(self.ranks)} ranks needs a part for each, of one dtype, and "
            f"must receive from itself what it sends. It sends {sent}, and receives {sizes}.",
        )
        call = Call(
            Lane(self.id, self.ranks),
            f"all_to_all of {dtype}, sending {sent} and receiving {sizes} elements{self._where}",
            ("all_to_all", dtype.name),
            dict(zip(self.ranks, parts, strict=True)),
            dict(zip(self.ranks, sizes, strict=True)),
        )
        return Task(call, self._in_order(_receiver(ops.AllToAll(), outs)), outs)

    def send(self, x: Tensor, peer: int, part: slice = slice(None)) -> Task:
        """`part` is a range of the flattened tensor."""
        dst, array = self._other(peer, "send"), x._array.reshape(-1)[part]
        lane = Lane(self.id, (self.ranks[self.position], dst), is_one_way=True)
        text = f"send(dst={dst}) of {_described(x, part)}{self._where}"
        return Task(Call(lane, text, (array.dtype.name, array.size), {dst: array}), _nothing)

    def recv(self, x: Tensor, peer: int, part: slice = slice(None)) -> Task:
        def finish(came: Parcels) -> None:
            array = computed(ops.Receive(), x, [came[src]])
            if size < x.size:
                whole = x._array.flatten()
                whole[part], array = array, whole
            _fill([x], [array])

        src, size = self._other(peer, "recv"), len(range(x.size)[part])
        lane = Lane(self.id, (src, self.ranks[self.position]), is_one_way=True)
        text = f"recv(src={src}) of {_described(x, part)}{self._where}"
        return Task(Call(lane, text, (x._array.dtype.name, size), {}), finish, [x])

    def barrier(self) -> Task:
        return Task(
            Call(Lane(self.id, self.ranks), f"barrier{self._where}", "barrier", {}), _nothing
        )

    def from_all(self, call: str, array: Array) -> list[Array]:
        """Every rank's array. This is no op, and so leaves no event."""
        parts: list[Array] = []
        self._start(call, array, self._to_all(array), parts.extend).wait()
        return parts

    def _start(
        self,
        name: str,
        like: Tensor | Array,
        parcels: Parcels,
        finish: Callable[[list[Array]], None],
        targets: Iterable[Tensor] = (),
    ) -> Task:
        array = like._array if isinstance(like, Tensor) else like
        text = f"{name} of {array.dtype}{list(array.shape)}{self._where}"
        # Paddle's own code pairs a scalar on one rank with a vector of one on another.
        terms = name, array.dtype.name, [n for n in array.shape if n != 1]
        call = Call(Lane(self.id, self.ranks), text, terms, parcels)
        shape = array.shape
        return Task(
            call, self._in_order(lambda parts: finish([x.reshape(shape) for x in parts])), targets
        )

    def _in_order(self, finish: Callable[[list[Array]], None]) -> Callable[[Parcels], None]:
        return lambda came: finish([came[rank] for rank in self.ranks if rank in came])

    @property
    def _where(self) -> str:
        return f" in group {self.id} {list(self.ranks)}" if self.id else ""

    def _to_all(self, array: Array) -> Parcels:
        return dict.fromkeys(self.ranks, array)

    def _shares(self, call: str, xs: Sequence[Tensor], share: Tensor) -> Parcels:
        self._expect_room(call, xs, share)
        flat = [x._array.reshape(-1) for x in xs]
        parts = flat if len(xs) > 1 else np.split(flat[0], len(self.ranks))
        return dict(zip(self.ranks, parts, strict=True))

    def _expect_room(self, call: str, whole: Sequence[Tensor], share: Tensor) -> None:
        count, size = len(self.ranks), share.size
        if [x.size for x in whole] not in ([size] * count, [size * count]) or any(
            x.dtype != share.dtype for x in whole
        ):
            got = ", ".join(map(_described, whole)) or "nothing"
            _expect(
                False, f"{call} needs {_described(share)} for each of {count} ranks, not {got}."
            )

    def _rank_at(self, position: int, call: str) -> int:
        if not 0 <= position < len(self.ranks):
            raise ValueError(f"{call}: there are only {len(self.ranks)} ranks.")
        return self.ranks[position]

    def _other(self, peer: int, call: str) -> int:
        if peer == self.position:
            lacks(f"a {call} between a rank and itself")
        return self._rank_at(peer, f"{call}(peer={peer})")


def computed(op: Op, like: Tensor, parts: list[Array]) -> Array:
    (result,) = execute(current_machine(), like._place, op, tuple(parts))
    assert result is not None
    return result


def _receiver(op: Op, outs: Sequence[Tensor]) -> Callable[[list[Array]], None]:
    def finish(parts: list[Array]) -> None:
        if outs:
            _fill(outs, [computed(op, outs[0], [part]) for part in parts])

    return finish


def _fill(outs: Sequence[Tensor], parts: list[Array]) -> None:
    """A part for each tensor, or all in one. The tape is told nothing."""
    if len(outs) < len(parts):
        parts = [np.concatenate([part.reshape(-1) for part in parts])]
    for out, part in zip(outs, parts, strict=True):
        out._write(part.reshape(out._array.shape))


def _nothing(came: Parcels) -> None:
    pass


def _described(x: Tensor, part: slice = slice(None)) -> str:
    whole = f"{x._array.dtype}{list(x._array.shape)}"
    return whole if part == slice(None) else f"elements {part.start}:{part.stop} of {whole}"


def _expect(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(f"(InvalidArgument) {problem}")
