"""Which label each prediction points at."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aslant import geometry
from aslant.arrays import Bools, Floats, Ints
from aslant.errors import LabelError, warn
from aslant.evaluation.precision import outcomes
from aslant.objects import Objects, group_rows


@dataclass(frozen=True, eq=False)
class Matches:
    """Predictions, numbered as the labels are, each with the label that it overlaps most."""

    found: Objects
    truth: Objects
    best: Ints
    iou: Floats
    ranked: list[Ints]  # for each class, its predictions from the highest score down
    upright: bool
    given: int  # predictions before any were left out

    @staticmethod
    def of(found: Objects, truth: Objects, upright: bool, origin: str) -> "Matches":
        """Messages call the predictions `origin`."""
        if truth.difficult.all():
            where = truth.images[0] if truth.images else origin
            raise LabelError(f"{where}: the labels hold no objects to score against")
        given, found = len(found), align(found, truth, origin)
        classes = group_rows(found.labels, len(truth.classes))
        # The devkit's sort, so that ties fall as they do there.
        ranked = [rows[np.argsort(-found.scores[rows])] for rows in classes]
        return Matches(found, truth, *best_matches(found, truth, upright), ranked, upright, given)

    @property
    def totals(self) -> Ints:
        """For each class, the labels that count."""
        truth = self.truth
        return np.bincount(truth.labels[~truth.difficult], minlength=len(truth.classes))

    def judged(self, threshold: float) -> tuple[Bools, Bools]:
        """At an IoU: which predictions are hits, and which count, not being on difficult labels."""
        order = np.concatenate(self.ranked)
        first, reaches = outcomes(self.best[order], self.iou[order], threshold)
        hit, counted = np.zeros((2, len(order)), bool)
        hit[order[first]] = True
        counted[order] = ~(reaches & self.truth.difficult[self.best[order]])
        return hit & counted, counted


def align(found: Objects, truth: Objects, origin: str) -> Objects:
    """The predictions renumbered to the labels' images and classes, without those of others."""
    images = {image.name: index for index, image in enumerate(truth.images)}
    classes = {name: index for index, name in enumerate(truth.classes)}
    # Some tools name an image with its folder or its suffix.
    to_image = [images.get(i.name, images.get(Path(i.name).stem, -1)) for i in found.images]
    image_ids = np.array(to_image, np.intp)[found.image_ids]
    labels = np.array([classes.get(name, -1) for name in found.classes], np.intp)[found.labels]
    if (strays := np.flatnonzero(image_ids < 0)).size:
        example = found.images[found.image_ids[strays[0]]].name
        if len(strays) == len(found):
            raise LabelError(
                f"{origin}: names no labelled image; it has {example!r}, "
                f"the labels {truth.images[0].name!r} (for predictions on tiles, see --tiles)"
            )
        warn(
            f"{origin}: {len(strays):,} predictions on unlabelled images, "
            f"such as {example!r}, are left out"
        )
    labelled = set(truth.counts())
    if found.classes and (unknown := sorted(labelled - set(found.classes))):
        has = ", ".join(found.classes)
        if len(unknown) == len(labelled):
            raise LabelError(
                f"{origin}: has none of the labels' classes ({', '.join(unknown)}); it has {has}"
            )
        warn(f"{origin}: lacks {', '.join(unknown)}, which therefore scores 0")
    renumbered = replace(
        found, image_ids=image_ids, labels=labels, images=truth.images, classes=truth.classes
    )
    known = renumbered[(image_ids >= 0) & (labels >= 0)]
    return known[known.in_labelled_area()]


def best_matches(
    found: Objects, truth: Objects, upright: bool, any_class: bool = False
) -> tuple[Ints, Floats]:
    """For each prediction, the label of its image and class with the highest IoU, and that IoU.

    Of equal labels the first wins. With none, the IoU is 0 and the index means nothing.
    """
    shapes = [_upright(side.corners) if upright else side.corners for side in (found, truth)]
    groups = [
        side.image_ids if any_class else side.image_ids * len(truth.classes) + side.labels
        for side in (found, truth)
    ]
    rows, columns, values = geometry.sparse_quad_iou(shapes[0], shapes[1], (groups[0], groups[1]))
    best_iou, best = np.zeros(len(found)), np.full(len(found), len(truth) - 1)
    np.maximum.at(best_iou, rows, values)
    top = values == best_iou[rows]
    np.minimum.at(best, rows[top], columns[top])
    return best, best_iou


def _upright(corners: Floats) -> Floats:
    """The devkit counts pixels at both ends, which makes each box one wider and one taller."""
    return geometry.bounds_to_corners(geometry.upright_bounds(corners) + np.array([0, 0, 1, 1]))
