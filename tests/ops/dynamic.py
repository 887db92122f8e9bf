"""Building a sample into a program whose inputs have a dynamic leading dimension."""

import numpy as np

#: Samples that cannot be built without it, here or in Paddle, and what they then raise.
NEEDS_THE_BATCH_SIZE = {
    "unstack": (TypeError, "dynamic dimension is not known"),
    "embedding": (ValueError, "padding_idx must be within"),
}


def batched(sample):
    """For each input, whether its leading dimension is that of the first input."""
    first = sample.shapes[0][:1] if sample.shapes else ()
    return [bool(shape) and shape[:1] == first for shape in sample.shapes]


def built(p, sample):
    """The sample's results, in the current program."""
    inputs = [
        p.static.data(f"x{index}", [-1, *shape[1:]] if is_batched else list(shape), "float32")
        for index, (shape, is_batched) in enumerate(
            zip(sample.shapes, batched(sample), strict=True)
        )
    ]
    return sample.results(p, *inputs)


def doubled(sample):
    """The sample's arrays, with twice the batch."""
    return [
        np.concatenate([x, x[::-1]]) if is_batched else x
        for x, is_batched in zip(sample.arrays(), batched(sample), strict=True)
    ]
