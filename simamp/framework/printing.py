"""How a tensor's values are printed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.engine.machine import current_machine


@dataclass
class _Options:
    """What is None follows numpy's own options."""

    precision: int = 8
    threshold: int | None = None
    edgeitems: int | None = None
    linewidth: int | None = None
    sci_mode: bool = False


def set_printoptions(**options: Any) -> None:
    now = current_machine().state(_Options)
    vars(now).update(vars(replace(now, **options)))


def printed(values: Array, indent: int) -> str:
    options = current_machine().state(_Options)

    def scientific(number: object) -> str:
        return f"{number:.{options.precision}e}"

    return np.array2string(
        values,
        options.linewidth,
        options.precision,
        separator=", ",
        prefix=" " * indent,
        formatter={"float_kind": scientific} if options.sci_mode else None,
        threshold=options.threshold,
        edgeitems=options.edgeitems,
    )
