"""Keeping the variance of both activations and gradients (Glorot and Bengio, 2010)."""

from simamp.framework.tensor import Tensor
from simamp.paddle.nn.initializer.initializer import Initializer, fill_around_zero

__all__ = ["XavierInitializer", "XavierNormal", "XavierUniform"]


class XavierInitializer(Initializer):
    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        fan_out: float | None = None,
        seed: int = 0,
        gain: float = 1.0,
    ) -> None:
        self._uniform, self._seed = uniform, seed
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def forward(self, var: Tensor, block: object = None) -> None:
        fan_in, fan_out = self._compute_fans(var)
        fans = (self._fan_in or fan_in or 1) + (self._fan_out or fan_out or 1)
        fill_around_zero(var, self._gain * self._gain * 2 / fans, self._uniform, self._seed)


class XavierNormal(XavierInitializer):
    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        super().__init__(False, fan_in, fan_out, gain=gain)


class XavierUniform(XavierInitializer):
    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        super().__init__(True, fan_in, fan_out, gain=gain)
