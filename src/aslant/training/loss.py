"""The whole loss of a batch, in float32."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from aslant.design import Design
from aslant.models.coding import Coder, turned
from aslant.models.network import Predictions
from aslant.training.assignment import Matches, assign
from aslant.training.batches import Targets
from aslant.training.box_losses import BOX_LOSSES
from aslant.training.recipe import Objective
from aslant.training.tiles import Labels

PARTS = ("classes", "boxes", "angles", "headings", "keypoints")
_HEAVIEST_CLASS = 10
_AREA_WEIGHTS = 0.5, 3.0


def _bce(logits: Tensor, targets: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, targets, reduction="none")


def _focal(logits: Tensor, targets: Tensor) -> Tensor:
    balance = 0.25 * targets + 0.75 * (1 - targets)
    return _bce(logits, targets) * (targets - logits.sigmoid()).square() * balance


class Loss(nn.Module):
    angle_share: Tensor  # of the angle's weight, while that warms up
    class_weights: Tensor

    def __init__(
        self, objective: Objective, design: Design, labels: Labels, classes: int, static: bool
    ) -> None:
        """Unless shapes must be `static`, the matches that only fill them are dropped."""
        super().__init__()
        self._objective, self._design, self._static = objective, design, static
        self._coder, wanted = Coder(design), labels.take(~labels.ignored)
        self._median_area = float(np.median(wanted.boxes[:, 2] * wanted.boxes[:, 3]))
        counts = np.bincount(wanted.classes, minlength=classes).clip(1)
        weights = (counts.max() / counts).clip(max=_HEAVIEST_CLASS) ** objective.class_weights
        self.register_buffer("class_weights", torch.tensor(weights, dtype=torch.float32))
        self.register_buffer("angle_share", torch.ones(()))

    def forward(self, stages: list[Predictions], targets: Targets) -> Tensor:
        """One value for each of `PARTS`."""
        return torch.stack([self._stage(found, targets) for found in stages]).sum(0)

    def _stage(self, found: Predictions, targets: Targets) -> Tensor:
        objective, coder = self._objective, self._coder
        matches = assign(objective.assigner, found, targets, coder)
        if not self._static:
            kept = torch.nonzero(matches.scores)[:, 0]
            matches = Matches._make([*(part[kept] for part in matches[:3]), matches.counted])
        truth = Targets._make(column[matches.objects] for column in targets)
        # Unlike indexing, index_select adds up its gradients in a fixed order.
        terms = found.terms.flatten(0, 1).index_select(0, matches.rows)
        priors = found.priors[truth.images, matches.rows % found.priors.shape[1]]
        boxes = coder.boxes(terms, priors)
        parts = [
            objective.box_weight * BOX_LOSSES[objective.box_loss](boxes, truth.boxes, priors),
            objective.angle_weight * self.angle_share * self._angles(terms, priors, truth),
            objective.heading_weight * self._headings(terms, priors, truth),
            objective.keypoint_weight * self._keypoints(terms, priors, truth),
        ]
        sums = (torch.stack(parts) * matches.scores).sum(1)
        scores = self._scores(found, matches, truth, priors)
        return torch.cat([scores[None], sums]) / matches.scores.sum().clamp(min=1)

    def _scores(self, found: Predictions, matches: Matches, truth: Targets, at: Tensor) -> Tensor:
        logits, rows, scores = found.logits.flatten(0, 1), matches.rows, matches.scores
        weights, counted = matches.counted, matches.counted
        if self._objective.class_weights:
            weights = counted.index_add(
                0, rows, (self.class_weights[truth.classes] - 1) * (scores > 0)
            )
        cells = rows * logits.shape[1] + truth.classes
        wanted = logits.new_zeros(logits.numel()).index_add_(0, cells, scores).view_as(logits)
        extra = logits.new_zeros(())
        if found.quality is not None and self._design.family == "yolov4":
            objectness = wanted.sum(1)  # it alone learns the background
            extra = (_bce(found.quality.flatten(), objectness) * counted).sum()
            weights = weights * (objectness > 0)
        elif found.quality is not None:
            centreness = found.quality.flatten().index_select(0, rows)
            extra = (_bce(centreness, _centreness(at, truth.boxes)) * scores).sum()
        losses = (_focal if self._objective.class_loss == "focal" else _bce)(logits, wanted)
        return (losses.sum(1) * weights).sum() + extra

    def _angles(self, terms: Tensor, priors: Tensor, truth: Targets) -> Tensor:
        _, _, width, height, angles = truth.boxes.unbind(1)
        # Only a first harmonic tells a half turn apart, and only a heading gives that a meaning.
        angles = angles + math.pi * ((truth.headings - angles).cos() < 0)
        codes = self._coder.split(terms).angle
        losses = self._coder.angles.loss(codes, angles - priors[:, 4], width / height)
        if not self._objective.area_weights:
            return losses
        return losses * (self._median_area / (width * height)).clamp(*_AREA_WEIGHTS)

    def _headings(self, terms: Tensor, priors: Tensor, truth: Targets) -> Tensor:
        if not self._design.heading:
            return terms.new_zeros(len(terms))
        turn = truth.headings.nan_to_num() - priors[:, 4]
        misses = self._coder.split(terms).heading - torch.stack([turn.cos(), turn.sin()], 1)
        return misses.square().sum(1) * truth.headings.isfinite()

    def _keypoints(self, terms: Tensor, priors: Tensor, truth: Targets) -> Tensor:
        if not 0 < self._design.keypoints == truth.keypoints.shape[1]:
            return terms.new_zeros(len(terms))
        misses = self._coder.keypoints(terms, priors) - truth.keypoints.nan_to_num()
        misses = misses / truth.boxes[:, 2:4].amax(1)[:, None, None]
        losses = smooth_l1_loss(misses, torch.zeros_like(misses), reduction="none", beta=0.02)
        return (losses * truth.keypoints.isfinite()).sum(2).mean(1)


def _centreness(priors: Tensor, boxes: Tensor) -> Tensor:
    """FCOS's measure, in the box's own frame: 1 at its centre and 0 at its edge."""
    away = turned(priors[:, :2] - boxes[:, :2], -boxes[:, 4]).abs() / (boxes[:, 2:4] / 2)
    return ((1 - away) / (1 + away)).clamp(min=0.1).prod(1).sqrt()
