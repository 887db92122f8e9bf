"""Sampling the classes of a classifier."""

from simamp.arithmetic.random import Stream
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor, run
from simamp.ops.class_sampling import ClassCenterSample

__all__ = ["class_center_sample"]


def class_center_sample(
    label: Tensor,
    num_classes: int,
    num_samples: int,
    ring_id: int = 0,
    rank: int = 0,
    nranks: int = 1,
    fix_seed: bool = False,
    seed: int = 0,
) -> tuple[Tensor, Tensor]:
    if nranks > 1:
        lacks("class_center_sample over several ranks")
    machine = current_machine()
    stream = Stream(seed, -1) if fix_seed else machine.mode.draw(machine)
    places, sample = run.outputs(ClassCenterSample(stream, num_classes, num_samples), label)
    return places, sample
