"""What the MobileNets share."""

__all__ = ["_make_divisible"]


def _make_divisible(v: float, divisor: int = 8, min_value: int | None = None) -> int:
    """The nearest multiple of `divisor` that loses no more than a tenth."""
    nearest = int(v + divisor / 2) // divisor * divisor
    rounded = max(nearest, divisor if min_value is None else min_value)
    return rounded + divisor if rounded < 0.9 * v else rounded
