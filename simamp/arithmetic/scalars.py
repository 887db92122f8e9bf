"""Functions of Python floats that do not go through the machine's math library."""


def cos(x: float) -> float:
    import mpmath

    return float(mpmath.cos(x, prec=120))


def power(x: float, y: float) -> float:
    import mpmath

    with mpmath.workprec(120):
        return float(mpmath.power(x, y))
