"""What goes right and wrong once each class is cut at its score threshold."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from aslant.arrays import Floats, Ints
from aslant.evaluation.deviations import angle_errors
from aslant.evaluation.matching import Matches, best_matches
from aslant.evaluation.precision import outcomes

NEAR = 0.1  # the IoU above which a prediction is a try at a label, if a poor one
NOBODY = -1


class Mistakes:
    """At IoU 0.5, as in scoring. Difficult labels, and the predictions on them, play no part."""

    def __init__(self, matches: Matches, thresholds: Sequence[float]) -> None:
        self.matches, self.found, self.truth = matches, matches.found, matches.truth
        self.thresholds = np.array(thresholds)
        self.reported = self.found.scores >= self.thresholds[self.found.labels]
        self.finders = self.finders_at(0.5)
        self.misses = np.flatnonzero((self.finders == NOBODY) & ~self.truth.difficult)
        hit, counted = matches.judged(0.5)
        alarms = np.flatnonzero(self.reported & counted & ~hit)
        self.false_alarms = alarms[np.argsort(-self.found.scores[alarms], stable=True)]

    def finders_at(self, iou: float, any_score: bool = False) -> Ints:
        """For each label, the prediction that hits it, or `NOBODY`."""
        hit, _ = self.matches.judged(iou)
        rows = np.flatnonzero(hit if any_score else hit & self.reported)
        finders = np.full(len(self.truth), NOBODY)
        finders[self.matches.best[rows]] = rows
        return finders

    @cached_property
    def tries(self) -> Ints:
        """Like `finders`, but a missed label has the reported prediction near it, if any."""
        return np.where(self.finders == NOBODY, self.finders_at(NEAR), self.finders)

    def turns(self, partners: Ints) -> Floats:
        """For each label, the degrees by which its partner is turned; NaN where it has none."""
        known, turns = partners != NOBODY, np.full(len(partners), np.nan)
        turns[known] = angle_errors(self.found[partners[known]].boxes, self.truth.boxes[known])
        return turns

    @cached_property
    def beneath(self) -> tuple[Ints, Floats]:
        """For each false alarm, the label of any class that it overlaps most, and the IoU."""
        alarms = self.found[self.false_alarms]
        return best_matches(alarms, self.truth, self.matches.upright, any_class=True)

    @cached_property
    def mistakers(self) -> Ints:
        """For each missed label, the false alarm that takes it for another class, or `NOBODY`."""
        under, iou = self.beneath
        other_class = self.truth.labels[under] != self.found.labels[self.false_alarms]
        first, _ = outcomes(under, iou * (other_class & np.isin(under, self.misses)), 0.5)
        mistakers = np.full(len(self.truth), NOBODY)
        mistakers[under[first]] = self.false_alarms[first]
        return mistakers

    @cached_property
    def confusion(self) -> Ints:
        """Counts by labelled class (rows) and predicted class. The last of each is "nothing"."""
        nothing, counted = len(self.truth.classes), ~self.truth.difficult
        partners = np.maximum(self.finders, self.mistakers)[counted]
        predicted = np.append(self.found.labels, nothing)[partners]  # NOBODY takes the last
        counts = np.zeros((nothing + 1, nothing + 1), np.intp)
        np.add.at(counts, (self.truth.labels[counted], predicted), 1)
        strays = self.false_alarms[~np.isin(self.false_alarms, self.mistakers)]
        counts[nothing] = np.bincount(self.found.labels[strays], minlength=nothing + 1)
        return counts
