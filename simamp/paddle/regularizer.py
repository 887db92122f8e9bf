"""Weight decay, as a term added to the gradient."""

from simamp.framework.tensor import Tensor
from simamp.paddle.tensor.math import scale, sign

__all__ = ["L1Decay", "L2Decay", "WeightDecayRegularizer"]


class WeightDecayRegularizer:
    def __call__(self, param: Tensor, grad: Tensor | None = None, block: object = None) -> Tensor:
        raise NotImplementedError


class _Decay(WeightDecayRegularizer):
    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = coeff

    def __str__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


class L1Decay(_Decay):
    def __call__(self, param: Tensor, grad: Tensor | None = None, block: object = None) -> Tensor:
        return scale(sign(param), self._coeff)


class L2Decay(_Decay):
    def __call__(self, param: Tensor, grad: Tensor | None = None, block: object = None) -> Tensor:
        return scale(param, self._coeff)
