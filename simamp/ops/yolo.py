"""The head of YOLOv3. For each anchor of each cell, it has a box's code, objectness and classes."""

from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import INT64, Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.activations import sigmoid
from simamp.ops.boxes import are_boxes, around, cells
from simamp.ops.shapes import has_rank, is_index, same_dtype, scatter_add
from simamp.ops.suppression import overlaps

_SHIFT, _STRETCH, _OBJECTNESS, _CLASSES = slice(2), slice(2, 4), 4, slice(5, None)


class YoloHead(Op):
    #: The width and the height of each in turn, in pixels of the network's input.
    anchors: tuple[int, ...]
    classes: int
    #: The side of a cell in those pixels.
    cell: int
    #: How many cells the centre of a box can range over.
    reach: float

    def _check(self, x: Shaped, anchors: int, depth: int) -> None:
        has_rank(self, x, 4)
        if not self.anchors or len(self.anchors) % 2:
            raise self.invalid("anchors must be pairs of a width and a height.")
        if x.shape[1] != anchors * depth:
            raise self.invalid(
                f"x has {x.shape[1]} channels, not {depth} for each of {anchors} anchors."
            )

    def _entries(self, x: Array) -> Array:
        """(image, anchor, row, column, entry)."""
        depth = 5 + self.classes
        return np.moveaxis(x.reshape(len(x), x.shape[1] // depth, depth, *x.shape[2:]), 2, -1)

    def _anchor_sizes(self, like: Array) -> Array:
        return np.array(self.anchors, like.dtype).reshape(-1, 2)

    def _predicted(self, on: Arithmetic, entries: Array, anchors: Array) -> tuple[Array, Array]:
        """The centres of the boxes in cells, and their sizes in pixels."""
        places = cells(entries.shape[2:4], entries.dtype)
        reach, margin = on.constant(self.reach), on.constant((self.reach - 1) / 2)
        centres = places + sigmoid(on, entries[..., _SHIFT]) * reach - margin
        return centres, on.exp(entries[..., _STRETCH]) * anchors[:, None, None]


class YoloBox(YoloHead):
    """The boxes in each image's own pixels, and their scores. Unsure ones are zeros."""

    name = "yolo_box"
    differentiable = 0
    least_confidence: float
    clip: bool
    #: If given, the first channels predict each anchor's overlap, which counts for this share.
    overlap_share: float | None

    def infer(self, x: Shaped, sizes: Shaped) -> tuple[Spec, Spec]:
        anchors = len(self.anchors) // 2
        self._check(x, anchors, 5 + self.classes + (self.overlap_share is not None))
        is_index(self, sizes)
        if sizes.shape != (x.shape[0], 2):
            raise self.invalid(f"img_size needs a height and a width for {x.shape[0]} images.")
        lead = x.shape[0], anchors * x.shape[2] * x.shape[3]
        return Spec((*lead, 4), x.dtype), Spec((*lead, self.classes), x.dtype)

    def forward(self, on: Arithmetic, x: Array, sizes: Array) -> tuple[Array, Array]:
        anchors = self._anchor_sizes(x)
        entries = self._entries(x if self.overlap_share is None else x[:, len(anchors) :])
        confidence = sigmoid(on, entries[..., _OBJECTNESS])
        if (share := self.overlap_share) is not None:
            overlap = on.power(sigmoid(on, x[:, : len(anchors)]), on.constant(share))
            confidence = on.power(confidence, on.constant(1 - share)) * overlap
        extent = sizes[:, None, None, None, ::-1].astype(x.dtype)
        grid = np.array(x.shape[:1:-1], x.dtype)
        centres, spans = self._predicted(on, entries, anchors)
        boxes = around(centres * extent / grid, spans * extent / (grid * self.cell))
        if self.clip:
            near, far = boxes[..., :2], boxes[..., 2:]
            near[...], far[...] = np.where(near > 0, near, 0), np.fmin(far, extent - 1)
        scores = confidence[..., None] * sigmoid(on, entries[..., _CLASSES])
        unsure = confidence[..., None] < on.constant(self.least_confidence)
        boxes, scores = (np.where(unsure, 0, y) for y in (boxes, scores))
        return boxes.reshape(len(x), -1, 4), scores.reshape(len(x), -1, self.classes)


class _Lesson(NamedTuple):
    """What the entries should be, and how much each counts."""

    #: The image, anchor, row and column that answer for each true box.
    places: tuple[Array, ...]
    #: Both (true box, entry). Objectness has no weight here.
    targets: Array
    weights: Array
    #: Both (image, anchor, row, column).
    objectness: Array
    objectness_weights: Array


class YoloLoss(YoloHead):
    """Each image's loss. True boxes are (x, y, width, height) as shares of it, centre first."""

    name = "yolov3_loss"
    phi_name = "yolo_loss"
    differentiable = 1
    #: Which of the anchors this head has.
    own_anchors: tuple[int, ...]
    #: A box that overlaps a true one by more than this is not taught that it is empty.
    ignored_overlap: float
    smooth_labels: bool

    def infer(self, x: Shaped, boxes: Shaped, labels: Shaped, scores: Shaped | None) -> Spec:
        self._check(x, len(self.own_anchors), 5 + self.classes)
        are_boxes(self, boxes, 3)
        same_dtype(self, x, boxes, scores)
        is_index(self, labels)
        if x.shape[2] != x.shape[3]:
            raise self.invalid(f"x must be square, not {list(x.shape[2:])}.")
        if not all(0 <= index < len(self.anchors) // 2 for index in self.own_anchors):
            raise self.invalid("anchor_mask names an anchor that is not there.")
        lead = x.shape[0], boxes.shape[1]
        if any(y is not None and y.shape[:2] != lead for y in (boxes, labels, scores)):
            raise self.invalid(f"the true boxes, labels and scores must each start {list(lead)}.")
        return Spec(x.shape[:1], x.dtype)

    def forward(
        self, on: Arithmetic, x: Array, boxes: Array, labels: Array, scores: Array | None
    ) -> Array:
        entries = self._entries(x)
        lesson = self._lesson(on, entries, boxes, labels, scores)
        answers = entries[lesson.places]
        errors = _cross_entropy(on, answers, lesson.targets)
        errors[:, _STRETCH] = np.abs(lesson.targets - answers)[:, _STRETCH]
        by_box = on.sum(_weighed(errors, lesson.weights), (1,))
        by_cell = _cross_entropy(on, entries[..., _OBJECTNESS], lesson.objectness)
        total = on.sum(_weighed(by_cell, lesson.objectness_weights), (1, 2, 3))
        return scatter_add(len(x), lesson.places[0], by_box) + total

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        entries = self._entries(saved.x)
        scores = None if saved.inputs[3] is None else saved.input(3)
        lesson = self._lesson(on, entries, saved.input(1), saved.input(2), scores)
        answers = entries[lesson.places]
        slopes = sigmoid(on, answers) - lesson.targets
        slopes[:, _STRETCH] = np.where(answers > lesson.targets, 1, -1)[:, _STRETCH]
        dx = np.zeros(entries.shape, dy.dtype)
        # As in Paddle, of true boxes that share a place only the last is taught.
        dx[lesson.places] = slopes * lesson.weights * dy[lesson.places[0], None]
        by_cell = sigmoid(on, entries[..., _OBJECTNESS]) - lesson.objectness
        by_cell = by_cell * lesson.objectness_weights * dy[:, None, None, None]
        dx[..., _OBJECTNESS] = np.where(lesson.objectness_weights == 0, 0, by_cell)
        return np.moveaxis(dx, -1, 2).reshape(saved.shape())

    def _lesson(
        self, on: Arithmetic, entries: Array, boxes: Array, labels: Array, scores: Array | None
    ) -> _Lesson:
        grid, real = entries.shape[2], entries.dtype
        anchors, side = self._anchor_sizes(entries), grid * self.cell
        present = ~((boxes[..., 2] < 1e-6) | (boxes[..., 3] < 1e-6))
        best = self._best_anchors(anchors / side, boxes[..., 2:])
        matches = best[..., None] == np.array(self.own_anchors)
        taught = present & matches.any(-1)
        centres, sizes = boxes[taught][:, :2] * grid, boxes[taught][:, 2:]
        if not ((centres >= 0) & (centres < grid)).all():
            raise self.invalid("the centre of a true box lies outside the image.")
        corners = np.floor(centres)
        places = taught.nonzero()[0], matches[taught].argmax(1), *corners.astype(INT64).T[::-1]
        certainty = np.ones(len(sizes), real) if scores is None else scores[taught]

        doubt = min(1 / self.classes, 1 / 40) * self.smooth_labels
        targets = np.full((len(sizes), entries.shape[-1]), doubt, real)
        targets[:, _CLASSES][labels[taught][:, None] == np.arange(self.classes)] = 1 - doubt
        targets[:, _SHIFT] = centres - corners
        targets[:, _STRETCH] = on.log(sizes * side / anchors[best[taught]])
        weights = np.repeat(certainty[:, None], entries.shape[-1], 1)
        weights[:, :_OBJECTNESS] *= 2 - sizes[:, :1] * sizes[:, 1:]
        weights[:, _OBJECTNESS] = 0

        objectness = np.zeros(entries.shape[:-1], real)
        cell_weights = (~self._ignored(on, entries, boxes, present)).astype(real)
        objectness[places] = certainty > 1e-5
        cell_weights[places] = np.where(certainty > 1e-5, certainty, certainty > -0.5)
        return _Lesson(places, targets, weights, objectness, cell_weights)

    def _best_anchors(self, anchors: Array, sizes: Array) -> Array:
        """For each size, the anchor that overlaps it most when they share a centre."""
        priors, true = (around(np.zeros_like(x), x) for x in (anchors, sizes[..., None, :]))
        return overlaps(priors, true, 0).argmax(-1)

    def _ignored(self, on: Arithmetic, entries: Array, boxes: Array, present: Array) -> Array:
        grid, anchors = entries.shape[2], self._anchor_sizes(entries)[list(self.own_anchors)]
        centres, sizes = self._predicted(on, entries, anchors)
        predicted = around(centres / grid, sizes / (grid * self.cell))[..., None, :]
        true = around(boxes[..., :2], boxes[..., 2:])[:, None, None, None]
        close = overlaps(predicted, true, 0) > on.constant(self.ignored_overlap)
        return np.asarray((close & present[:, None, None, None]).any(-1))


def _cross_entropy(on: Arithmetic, logits: Array, targets: Array) -> Array:
    return np.where(logits > 0, logits, 0) - logits * targets + on.log1p(on.exp(-np.abs(logits)))


def _weighed(errors: Array, weights: Array) -> Array:
    """What has no weight adds nothing, even if it is infinite."""
    return np.where(weights == 0, 0, errors * weights)
