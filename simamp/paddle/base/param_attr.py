"""How a parameter is named, initialized and trained."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from simamp import paddle

if TYPE_CHECKING:
    from simamp.paddle.nn.initializer import Initializer
    from simamp.paddle.regularizer import WeightDecayRegularizer
from simamp.paddle.regularizer import WeightDecayRegularizer as WeightDecayRegularizer

__all__ = ["ParamAttr"]


@dataclass(eq=False)
class ParamAttr:
    name: str | None = None
    initializer: "Initializer | None" = None
    learning_rate: float = 1.0
    regularizer: "WeightDecayRegularizer | None" = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True

    @staticmethod
    def _to_attr(arg: "AttrLike") -> Any:
        """A ParamAttr from whatever may stand for one, or False for no parameter at all."""
        match arg:
            case None | True:
                return ParamAttr()
            case False | ParamAttr():
                return arg
            case list() | tuple():
                return [ParamAttr._to_attr(item) for item in arg]
            case str():
                return ParamAttr(name=arg)
            case paddle.nn.initializer.Initializer():
                return ParamAttr(initializer=arg)
            case paddle.regularizer.WeightDecayRegularizer():
                return ParamAttr(regularizer=arg)
        raise TypeError(f"{type(arg)} cast to ParamAttr")

    def _set_default_initializer(self, initializer: "Initializer | None") -> None:
        self.initializer = self.initializer or initializer
        if self.initializer is None:
            raise ValueError("ParamAttr.initializer is not set")

    def _set_default_param_initializer(self) -> None:
        self._set_default_initializer(paddle.nn.initializer.XavierUniform())

    def _set_default_bias_initializer(self) -> None:
        self._set_default_initializer(paddle.nn.initializer.Constant())

    def _to_kwargs(self, with_initializer: bool = False) -> dict[str, Any]:
        """The keywords of the parameter's constructor."""
        kept = ("name", "regularizer", "trainable", "do_model_average", "need_clip")
        keywords = {name: getattr(self, name) for name in kept}
        keywords["optimize_attr"] = {"learning_rate": self.learning_rate}
        return keywords | ({"initializer": self.initializer} if with_initializer else {})


if TYPE_CHECKING:
    _One = ParamAttr | Initializer | WeightDecayRegularizer | str | bool | None
    AttrLike = _One | list[_One] | tuple[_One, ...]
else:
    AttrLike = object
