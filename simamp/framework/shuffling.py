"""Where Paddle's samplers get their order from."""

from typing import cast

import numpy as np
from numpy.random import mtrand

from simamp.framework.runtime import current_machine


def shuffler() -> np.random.RandomState:
    """numpy's global generator, as in Paddle, if it has been seeded.

    Otherwise its order would be anybody's guess, so one seeded by the Machine stands in.
    """
    # `np.random.seed` discards the seed sequence that numpy made from the system's entropy.
    if mtrand.get_bit_generator().seed_seq is None:
        return cast(np.random.RandomState, np.random)
    return np.random.RandomState(current_machine().draw().integers([4], 0, 2**32))
