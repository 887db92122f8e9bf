"""Keeping the variance through a rectifier (He et al., 2015)."""

from simamp.framework.tensor import Tensor
from simamp.paddle.nn.initializer.initializer import Initializer, calculate_gain, fill_around_zero

__all__ = ["KaimingNormal", "KaimingUniform", "MSRAInitializer"]


class MSRAInitializer(Initializer):
    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        seed: int = 0,
        negative_slope: float = 0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        if mode not in ("fan_in", "fan_out"):
            raise ValueError(f"The mode must be 'fan_in' or 'fan_out', but received {mode}.")
        self._uniform, self._seed, self._fan_in, self._mode = uniform, seed, fan_in, mode
        self._negative_slope, self._nonlinearity = negative_slope, nonlinearity

    def forward(self, var: Tensor, block: object = None) -> None:
        fan_in, fan_out = self._compute_fans(var)
        fan = self._fan_in or (fan_in if self._mode == "fan_in" else fan_out) or 1
        gain = calculate_gain(self._nonlinearity, self._negative_slope)
        fill_around_zero(var, gain * gain / fan, self._uniform, self._seed)


class KaimingNormal(MSRAInitializer):
    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        super().__init__(False, fan_in, 0, negative_slope, nonlinearity, mode)


class KaimingUniform(MSRAInitializer):
    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        super().__init__(True, fan_in, 0, negative_slope, nonlinearity, mode)
