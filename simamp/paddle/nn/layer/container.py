"""Layers that hold other layers or parameters."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from simamp.framework.keyword_aliases import also_taking
from simamp.framework.parameters import Parameter
from simamp.paddle.nn.layer.layers import Layer

__all__ = ["LayerDict", "LayerList", "ParameterList", "Sequential"]

_Member = Layer | Parameter
_NamedLayers = Mapping[str, Layer] | Iterable[tuple[str, Layer]]


class _Listing(Layer):
    """Members in order, named by their positions unless they were given names."""

    @property
    def _members(self) -> dict[str, Any]:
        return self._sub_layers

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members.values())

    def __getitem__(self, index: int | slice | str) -> Any:
        if isinstance(index, str):
            return self._members[index]
        return self._of([*self][index]) if isinstance(index, slice) else [*self][index]

    def __setitem__(self, index: int | str, member: _Member) -> None:
        self._members[index if isinstance(index, str) else [*self._members][index]] = member

    def __delitem__(self, index: int | slice) -> None:
        members = [*self]
        del members[index]
        self._renumber(members)

    def append(self, member: _Member) -> Self:
        setattr(self, str(len(self)), member)
        return self

    def extend(self, members: Iterable[_Member]) -> Self:
        for member in members:
            self.append(member)
        return self

    def insert(self, index: int, member: _Member) -> None:
        members = [*self]
        members.insert(index, member)
        self._renumber(members)

    def _renumber(self, members: list[_Member]) -> None:
        self._members.clear()
        self.extend(members)

    def _of(self, members: list[_Member]) -> Self:
        return type(self)(members)  # type: ignore[arg-type]


class LayerList(_Listing):
    @also_taking(modules="sublayers")
    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(() if sublayers is None else sublayers)

    def append(self, sublayer: Any) -> Self:
        self.add_sublayer(str(len(self)), sublayer)
        return self

    def pop(self, key: int | slice) -> Layer:
        removed = self[key]
        del self[key]
        return removed

    def __iadd__(self, sublayers: Iterable[Layer]) -> Self:
        return self.extend(sublayers)

    def __add__(self, sublayers: Iterable[Layer]) -> "LayerList":
        return LayerList([*self, *sublayers])


class ParameterList(_Listing):
    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        self.extend(() if parameters is None else parameters)

    @property
    def _members(self) -> dict[str, Parameter | None]:
        return self._parameters


class Sequential(_Listing):
    def __init__(self, *layers: Any) -> None:
        super().__init__()
        given = layers[0].items() if layers and isinstance(layers[0], Mapping) else layers
        for index, layer in enumerate(given):
            self.add_sublayer(*(layer if isinstance(layer, list | tuple) else (str(index), layer)))

    def forward(self, input: object) -> object:
        for layer in self:
            input = layer(input)
        return input

    def _of(self, members: list[_Member]) -> "Sequential":
        return Sequential(*members)


class LayerDict(Layer):
    @also_taking(modules="sublayers")
    def __init__(self, sublayers: _NamedLayers | None = None) -> None:
        super().__init__()
        self.update(() if sublayers is None else sublayers)

    def __getitem__(self, key: str) -> Layer:
        return self._sub_layers[key]

    def __setitem__(self, key: str, sublayer: Layer) -> None:
        self.add_sublayer(key, sublayer)

    def __delitem__(self, key: str) -> None:
        del self._sub_layers[key]

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sub_layers)

    def __contains__(self, key: object) -> bool:
        return key in self._sub_layers

    def keys(self) -> Iterable[str]:
        return self._sub_layers.keys()

    def values(self) -> Iterable[Layer]:
        return self._sub_layers.values()

    def items(self) -> Iterable[tuple[str, Layer]]:
        return self._sub_layers.items()

    def pop(self, key: str) -> Layer:
        return self._sub_layers.pop(key)

    def clear(self) -> None:
        self._sub_layers.clear()

    def update(self, sublayers: _NamedLayers) -> None:
        for key, sublayer in dict(sublayers).items():
            self[key] = sublayer
