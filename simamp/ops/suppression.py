"""Keeping the best of boxes that overlap. Of equal scores, the earlier box is the better."""

from collections.abc import Iterator

import numpy as np

from simamp.arithmetic.formats import INT32, INT64, Array
from simamp.device import Arithmetic
from simamp.engine.op import UNKNOWN, Op, Shaped, Spec
from simamp.ops.boxes import are_boxes, areas, clamped, decoded, image_of_each, sides
from simamp.ops.shapes import has_rank, same_dtype

# The logarithm of 1000 / 16, the most that a proposal may stretch its anchor.
_LONGEST_STRETCH = 4.135166556742356


def overlaps(a: Array, b: Array, extra: int) -> Array:
    """Intersection over union."""
    spans = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = (spans[..., 0] + extra) * (spans[..., 1] + extra)
    return np.where((spans < 0).any(-1), 0, shared / (areas(a, extra) + areas(b, extra) - shared))


def _ranked(scores: Array, most: int = -1) -> Array:
    """The indices of the best scores, or of all if `most` is negative."""
    return np.argsort(-scores, kind="stable")[: most if most >= 0 else None]


def _survivors(boxes: Array, threshold: float, eta: float, extra: int, most: int = -1) -> Array:
    """Takes the boxes in turn, and keeps each that overlaps no kept one by more than a threshold.

    While that is above a half, each kept box shrinks it by the factor `eta`.
    """
    left, worst = np.arange(len(boxes)), np.zeros(len(boxes), boxes.dtype)
    limit, kept = np.float32(threshold), list[int]()
    while left.size and len(kept) != most:
        kept.append(left[0])
        if eta < 1 and limit > 0.5:
            limit *= np.float32(eta)
        worst = np.maximum(worst[1:], overlaps(boxes[left[1:]], boxes[left[:1]], extra))
        left, worst = left[1:][worst <= limit], worst[worst <= limit]
    return np.array(kept, INT64)


class Nms(Op):
    """The indices of the boxes that no earlier kept box overlaps by more than the threshold."""

    name = "nms"
    differentiable = 0
    shape_depends_on_values = True
    threshold: float

    def infer(self, boxes: Shaped) -> Spec:
        are_boxes(self, boxes, 2)
        return Spec((UNKNOWN,), INT64)

    def forward(self, on: Arithmetic, boxes: Array) -> Array:
        left, kept = np.arange(len(boxes)), []
        while left.size:
            kept.append(left[0])
            # Unlike in the other ops, two empty boxes, whose overlap is NaN, spare each other.
            beaten = overlaps(boxes[left[1:]], boxes[left[:1]], 0) > np.float32(self.threshold)
            left = left[1:][~beaten]
        return np.array(kept, INT64)


class Detections(Op):
    """Suppresses within each class of each image.

    Gives rows of (class, score, box), the index of each box, and how many rows each image has.
    """

    differentiable = 0
    shape_depends_on_values = True
    #: A candidate must score more than this.
    least_score: float
    #: How many candidates a class may have, and how many rows an image. Negative for any number.
    candidates: int
    most: int
    background: int
    extra: int

    def infer(self, boxes: Shaped, scores: Shaped, counts: Shaped | None) -> tuple[Spec, ...]:
        """Boxes are (image, box, 4) and scores (image, class, box).

        With `counts`, they may also be (box, class, 4) and (box, class).
        """
        are_boxes(self, boxes, 3)
        has_rank(self, scores, *((3,) if counts is None else (2, 3)))
        same_dtype(self, boxes, scores)
        if boxes.shape[:2] != (scores.shape[0], scores.shape[-1]):
            raise self.invalid(
                f"scores of shape {list(scores.shape)} do not fit boxes of {list(boxes.shape)}."
            )
        images = counts if counts is not None and len(scores.shape) == 2 else scores
        rows = Spec((UNKNOWN, 6), boxes.dtype)
        return rows, Spec((UNKNOWN, 1), INT32), Spec(images.shape[:1], INT32)

    def forward(
        self, on: Arithmetic, boxes: Array, scores: Array, counts: Array | None
    ) -> tuple[Array, ...]:
        flat = boxes.reshape(-1, 4)
        rows, indices = [np.zeros((0, 6), boxes.dtype)], [np.zeros(0, INT64)]
        for own_scores, own_boxes in self._by_image(boxes, scores, counts):
            labels, found, final = self._of_image(on, flat, own_scores, own_boxes)
            order = self._order(labels, found, final, by_box=scores.ndim == 2)
            rows.append(np.column_stack([labels.astype(flat.dtype), final, flat[found]])[order])
            indices.append(found[order])
        lengths = np.array([len(own) for own in indices[1:]], INT32)
        return np.concatenate(rows), np.concatenate(indices)[:, None], lengths

    def _by_image(
        self, boxes: Array, scores: Array, counts: Array | None
    ) -> Iterator[tuple[Array, Array]]:
        """Each image's scores, and the indices of their boxes, both as (class, box)."""
        indices = np.arange(boxes.size // 4).reshape(boxes.shape[:2])
        if counts is None or scores.ndim == 3:
            yield from zip(scores, np.broadcast_to(indices[:, None], scores.shape), strict=True)
        else:
            images = image_of_each(self, boxes, counts)
            for image in range(len(counts)):
                yield scores[images == image].T, indices[images == image].T

    def _of_image(
        self, on: Arithmetic, boxes: Array, scores: Array, indices: Array
    ) -> tuple[Array, ...]:
        """The class, index and final score of all that survive."""
        found = [(np.zeros(0, INT64), np.zeros(0, INT64), np.zeros(0, scores.dtype))]
        for label, (own, index) in enumerate(zip(scores, indices, strict=True)):
            passing = np.flatnonzero(own > np.float32(self.least_score))
            best = passing[_ranked(own[passing], self.candidates)]
            if label != self.background and best.size:
                kept, final = self._of_class(on, boxes[index[best]], own[best])
                found.append((np.full(len(kept), label), index[best[kept]], final))
        return tuple(np.concatenate(column) for column in zip(*found, strict=True))

    def _of_class(self, on: Arithmetic, boxes: Array, scores: Array) -> tuple[Array, Array]:
        """Which of the candidates, given best first, survive, and their final scores."""
        raise NotImplementedError

    def _order(self, labels: Array, indices: Array, scores: Array, *, by_box: bool) -> Array:
        """Which of an image's survivors become rows, and in what order."""
        return _ranked(scores, self.most)


class MulticlassNms(Detections):
    name = "multiclass_nms3"
    threshold: float
    eta: float

    def _of_class(self, on: Arithmetic, boxes: Array, scores: Array) -> tuple[Array, Array]:
        kept = _survivors(boxes, self.threshold, self.eta, self.extra, self.most)
        return kept, scores[kept]

    def _order(self, labels: Array, indices: Array, scores: Array, *, by_box: bool) -> Array:
        best = _ranked(scores, self.most)
        return best[np.lexsort((indices[best], labels[best]) if by_box else (labels[best],))]


class MatrixNms(Detections):
    """Lowers the score of each box by its overlaps with better ones, as in SOLOv2."""

    name = "matrix_nms"
    least_final_score: float
    #: Of a Gaussian decay. None for a linear one.
    sigma: float | None

    def _of_class(self, on: Arithmetic, boxes: Array, scores: Array) -> tuple[Array, Array]:
        better = np.tri(len(boxes), k=-1, dtype=bool)
        overlap = overlaps(boxes[:, None], boxes[None], self.extra)
        worst = np.where(better & (overlap > 0), overlap, 0).max(1)
        if self.sigma is None:
            decay = (1 - overlap) / (1 - worst)
        else:
            decay = on.exp((worst * worst - overlap * overlap) * on.constant(self.sigma))
        final = np.where(better & (decay < 1), decay, 1).min(1) * scores
        kept = np.flatnonzero(final > np.float32(self.least_final_score))
        return kept, final[kept]


class GenerateProposals(Op):
    """A region proposal network's boxes, their scores, and how many each image has."""

    name = "generate_proposals_v2"
    differentiable = 0
    shape_depends_on_values = True
    #: How many of an image's boxes go into suppression, and how many come out. 0 for any number.
    candidates: int
    most: int
    threshold: float
    least_side: float
    eta: float
    extra: int

    def infer(
        self, scores: Shaped, codes: Shaped, sizes: Shaped, anchors: Shaped, variances: Shaped
    ) -> tuple[Spec, ...]:
        has_rank(self, scores, 4)
        same_dtype(self, scores, codes, sizes, anchors, variances)
        batch, kinds, *size = scores.shape
        if codes.shape != (batch, 4 * kinds, *size):
            raise self.invalid(
                f"bbox_deltas of shape {list(codes.shape)} do not fit scores of "
                f"{list(scores.shape)}."
            )
        boxes, chances = (Spec((UNKNOWN, width), scores.dtype) for width in (4, 1))
        return boxes, chances, Spec((batch,), INT32)

    def forward(
        self,
        on: Arithmetic,
        scores: Array,
        codes: Array,
        sizes: Array,
        anchors: Array,
        variances: Array,
    ) -> tuple[Array, ...]:
        anchors, variances = anchors.reshape(-1, 4), variances.reshape(-1, 4)
        if min(len(anchors), len(variances)) < scores[0].size:
            raise self.invalid(f"each of {scores[0].size} scores needs an anchor and a variance.")
        proposals = []
        for own_scores, own_codes, size in zip(scores, codes, sizes, strict=True):
            flat = np.moveaxis(own_scores, 0, -1).reshape(-1)
            best = _ranked(flat, self.candidates or -1)
            moves = variances[best] * np.moveaxis(own_codes, 0, -1).reshape(-1, 4)[best]
            moves[:, 2:] = np.minimum(moves[:, 2:], on.constant(_LONGEST_STRETCH))
            boxes = decoded(on, anchors[best], moves, self.extra)
            boxes = clamped(boxes, size[[1, 0, 1, 0]] - self.extra)
            proposals.append(self._kept(np.column_stack([boxes, flat[best]])))
        rows = np.concatenate(proposals)
        return rows[:, :4], rows[:, 4:], np.array([len(own) for own in proposals], INT32)

    def _kept(self, rows: Array) -> Array:
        """Of rows of (box, score). An image with none gets one of zeros."""
        rows = rows[(sides(rows[:, :4], self.extra) >= max(self.least_side, 1.0)).all(1)]
        if not len(rows):
            return np.zeros((1, 5), rows.dtype)
        if self.threshold <= 0:
            return rows
        return rows[_survivors(rows[:, :4], self.threshold, self.eta, self.extra, self.most or -1)]
