"""How a parameter is named, initialized and trained."""

from dataclasses import dataclass
from typing import Any

from simamp.paddle.nn.initializer import Initializer
from simamp.paddle.regularizer import WeightDecayRegularizer


@dataclass(eq=False)
class ParamAttr:
    name: str | None = None
    initializer: Any = None
    learning_rate: float = 1.0
    regularizer: Any = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True

    @staticmethod
    def _to_attr(arg: Any) -> Any:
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
            case Initializer():
                return ParamAttr(initializer=arg)
            case WeightDecayRegularizer():
                return ParamAttr(regularizer=arg)
        raise TypeError(f"{type(arg)} cast to ParamAttr")
