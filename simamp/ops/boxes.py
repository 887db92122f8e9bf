"""Making, coding and sorting boxes. A box is (left, top, right, bottom)."""

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import FLOAT32, INT32, Array, DType
from simamp.device import Arithmetic
from simamp.engine.op import UNKNOWN, Op, Shape, Shaped, Spec
from simamp.ops.shapes import has_rank, same_dtype


def are_boxes(op: Op, boxes: Shaped, *ranks: int) -> None:
    has_rank(op, boxes, *ranks)
    if boxes.shape[-1] != 4:
        raise op.invalid(f"a box is 4 numbers, but the boxes have shape {list(boxes.shape)}.")


def image_of_each(op: Op, boxes: Array, counts: Array) -> Array:
    """`counts` says how many of the boxes, in order, belong to each image."""
    if counts.dtype.kind != "i" or (counts < 0).any() or counts.sum() != len(boxes):
        raise op.invalid(f"there are {len(boxes)} boxes, but the images have {counts.tolist()}.")
    return np.repeat(np.arange(len(counts)), counts)


# Where boxes count pixels, they include their last row and column, and `extra` is 1.


def sides(boxes: Array, extra: int) -> Array:
    return boxes[..., 2:] - boxes[..., :2] + extra


def areas(boxes: Array, extra: int) -> Array:
    width, height = np.moveaxis(sides(boxes, extra), -1, 0)
    return np.where((boxes[..., 2:] < boxes[..., :2]).any(-1), 0, width * height)


def around(centres: Array, sizes: Array, extra: int = 0) -> Array:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2 - extra], -1)


def decoded(on: Arithmetic, priors: Array, codes: Array, extra: int) -> Array:
    """A code is a shift, in units of the prior's size, and the logarithm of a stretch."""
    sizes = sides(priors, extra)
    centres = codes[..., :2] * sizes + (priors[..., :2] + sizes / 2)
    return around(centres, on.exp(codes[..., 2:]) * sizes, extra)


def cells(size: Shape, dtype: DType) -> Array:
    """The (x, y) of each cell of a feature map."""
    return np.moveaxis(np.indices(size, dtype)[::-1], 0, -1)


def clamped(x: Array, high: Array) -> Array:
    return extrema.maximum(extrema.minimum(x, high), np.zeros((), x.dtype))


def rounded(x: Array) -> Array:
    """Halves go away from zero."""
    whole = np.trunc(x)
    return whole + np.trunc(2 * (x - whole))


class AnchorGenerator(Op):
    """Faster R-CNN's anchors about each cell of a feature map: one for each ratio and size."""

    name = "anchor_generator"
    c_ops_name = None
    counted = False
    differentiable = 0
    sizes: tuple[float, ...]
    ratios: tuple[float, ...]
    variances: tuple[float, ...]
    #: Across and down.
    steps: tuple[float, ...]
    offset: float

    def infer(self, features: Shaped) -> tuple[Spec, Spec]:
        has_rank(self, features, 4)
        if len(self.steps) != 2 or len(self.variances) != 4:
            raise self.invalid("stride must be 2 numbers, and variances 4.")
        spec = Spec((*features.shape[2:], len(self.ratios) * len(self.sizes), 4), features.dtype)
        return spec, spec

    def forward(self, on: Arithmetic, features: Array) -> tuple[Array, Array]:
        real = features.dtype
        sizes, ratios, steps = (np.array(x, real) for x in (self.sizes, self.ratios, self.steps))
        widths = rounded(on.sqrt(steps[:1] * steps[1:] / ratios))
        bases = np.stack([widths, rounded(widths * ratios)], -1)[:, None]
        centres = cells(features.shape[2:], real)[:, :, None] * steps + self.offset * (steps - 1)
        boxes = around(centres, (sizes[:, None] / steps * bases).reshape(-1, 2) - 1)
        return boxes, np.broadcast_to(np.array(self.variances, FLOAT32).astype(real), boxes.shape)


class PriorBox(Op):
    """SSD's default boxes about each cell of a feature map, as shares of the image's size."""

    name = "prior_box"
    differentiable = 0
    min_sizes: tuple[float, ...]
    max_sizes: tuple[float, ...]
    ratios: tuple[float, ...]
    variances: tuple[float, ...]
    #: Add the inverse of each ratio.
    flip: bool
    clip: bool
    #: Across and down. If either is 0, the cells cover the image.
    steps: tuple[float, float]
    offset: float
    #: The large square comes right after the small one, and not last.
    squares_first: bool

    def infer(self, features: Shaped, image: Shaped) -> tuple[Spec, Spec]:
        has_rank(self, features, 4)
        has_rank(self, image, 4)
        if self.max_sizes and not (
            len(self.max_sizes) == len(self.min_sizes)
            and all(map(float.__lt__, self.min_sizes, self.max_sizes))
        ):
            raise self.invalid("each of min_sizes needs a larger one in max_sizes.")
        count = len(self._ratios()) * len(self.min_sizes) + len(self.max_sizes)
        spec = Spec((*features.shape[2:], count, 4), features.dtype)
        return spec, spec

    def forward(self, on: Arithmetic, features: Array, image: Array) -> tuple[Array, Array]:
        real = features.dtype
        size, extent = (np.array(x.shape[:1:-1], real) for x in (features, image))
        steps = np.array(self.steps, real) if all(self.steps) else extent / size
        centres = (cells(features.shape[2:], real)[:, :, None] + on.constant(self.offset)) * steps
        boxes = around(centres, self._sizes(on).astype(real)) / np.tile(extent, 2)
        if self.clip:
            boxes = clamped(boxes, np.ones((), real))
        return boxes, np.broadcast_to(np.array(self.variances, FLOAT32).astype(real), boxes.shape)

    def _ratios(self) -> list[float]:
        ratios = [1.0]
        for ratio in self.ratios:
            if all(abs(ratio - known) >= 1e-6 for known in ratios):
                ratios += [ratio, 1 / ratio] if self.flip else [ratio]
        return ratios

    def _sizes(self, on: Arithmetic) -> Array:
        roots, sizes = on.sqrt(np.array(self._ratios())), []
        for index, least in enumerate(self.min_sizes):
            own = [(least * root, least / root) for root in roots]
            if self.max_sizes:
                side = on.sqrt(np.array(least * self.max_sizes[index]))
                own.insert(1 if self.squares_first else len(own), (side, side))
            sizes += own
        return np.array(sizes)


class BoxCoder(Op):
    """Codes each target against each prior, or decodes targets against the priors."""

    name = "box_coder"
    differentiable = 0
    encodes: bool
    extra: int
    #: When decoding, the axis of the targets along which they share a prior.
    axis: int
    #: The unit of each number of a code, if no tensor gives one for each prior.
    variance: tuple[float, ...]

    def infer(self, priors: Shaped, variances: Shaped | None, targets: Shaped) -> Spec:
        are_boxes(self, priors, 2)
        are_boxes(self, targets, 2 if self.encodes else 3)
        same_dtype(self, priors, variances, targets)
        if (variances is not None and variances.shape != priors.shape) or len(self.variance) % 4:
            raise self.invalid("prior_box_var must be 4 numbers, or have the shape of prior_box.")
        if self.encodes:
            return Spec((targets.shape[0], *priors.shape), targets.dtype)
        if self.axis not in (0, 1) or targets.shape[1 - self.axis] != priors.shape[0]:
            raise self.invalid(
                f"with axis {self.axis}, targets of shape {list(targets.shape)} do not fit "
                f"{priors.shape[0]} priors."
            )
        return Spec(targets.shape, targets.dtype)

    def forward(
        self, on: Arithmetic, priors: Array, variances: Array | None, targets: Array
    ) -> Array:
        if variances is None:
            variances = np.array([self.variance or (1, 1, 1, 1)], FLOAT32).astype(priors.dtype)
        if not self.encodes:
            codes = np.expand_dims(variances, self.axis) * targets
            return decoded(on, np.expand_dims(priors, self.axis), codes, self.extra)
        targets, sizes = targets[:, None], sides(priors, self.extra)
        shifts = ((targets[..., 2:] + targets[..., :2]) / 2 - (priors[:, :2] + sizes / 2)) / sizes
        stretches = on.log(np.abs(sides(targets, self.extra) / sizes))
        return np.concatenate([shifts, stretches], -1) / variances


class DistributeFpnProposals(Op):
    """Deals boxes out to the levels of a feature pyramid, by their size.

    Gives each level's boxes, then how many of those each image has, then where each box went.
    """

    name = "distribute_fpn_proposals"
    differentiable = 0
    shape_depends_on_values = True
    lowest: int
    highest: int
    #: A box of `side` by `side` goes to `level`, and one twice as wide and high to the next.
    level: int
    side: int
    extra: int

    def infer(self, boxes: Shaped, counts: Shaped) -> tuple[Spec, ...]:
        are_boxes(self, boxes, 2)
        has_rank(self, counts, 1)
        if (levels := self.highest - self.lowest + 1) < 1:
            raise self.invalid("max_level must not be less than min_level.")
        dealt, tallies = Spec((UNKNOWN, 4), boxes.dtype), Spec(counts.shape, INT32)
        return *[dealt] * levels, *[tallies] * levels, Spec((boxes.shape[0], 1), INT32)

    def forward(self, on: Arithmetic, boxes: Array, counts: Array) -> tuple[Array, ...]:
        images = image_of_each(self, boxes, counts)
        octaves = on.log2(on.sqrt(areas(boxes, self.extra)) / self.side + on.constant(1e-6))
        levels = np.floor(octaves + self.level)
        levels = np.where(levels > self.lowest, np.minimum(levels, self.highest), self.lowest)
        dealt = [np.flatnonzero(levels == n) for n in range(self.lowest, self.highest + 1)]
        return (
            *(boxes[chosen] for chosen in dealt),
            *(np.bincount(images[chosen], minlength=len(counts)) for chosen in dealt),
            np.argsort(np.concatenate(dealt), kind="stable")[:, None],
        )
