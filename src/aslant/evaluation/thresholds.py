"""The score at which each class is best reported."""

import numpy as np

from aslant.arrays import Bools, Floats
from aslant.evaluation.matching import align, best_matches
from aslant.evaluation.precision import outcomes
from aslant.evaluation.trial import Trial

_CANDIDATES = np.arange(5, 91) / 100
_NEAR_THE_PEAK = 0.99
_ENOUGH_LABELS = 20  # with fewer, the peak is chance


def best_thresholds(trial: Trial, upright: bool = False) -> dict[str, float]:
    """For each class of the labels, the score with the best F1 at IoU 0.5.

    A class with few labels gets the best score for all classes together.
    """
    truth, found = trial.truth, align(trial.found, trial.truth, trial.name)
    found = found[np.argsort(-found.scores, stable=True)]
    best, iou = best_matches(found, truth, upright)
    first, reaches = outcomes(best, iou, 0.5)
    hit = np.zeros(len(found), bool)
    hit[first] = True
    counted = ~(reaches & truth.difficult[best])
    totals = np.bincount(truth.labels[~truth.difficult], minlength=len(truth.classes))

    def peak(rows: Bools, labels: int) -> float:
        return _peak_of_f1(found.scores[rows], hit[rows], labels)

    pooled = peak(counted, totals.sum())
    return {
        name: peak(counted & (found.labels == label), total) if total >= _ENOUGH_LABELS else pooled
        for label, (name, total) in enumerate(zip(truth.classes, totals, strict=True))
    }


def _peak_of_f1(falling_scores: Floats, hit: Bools, labels: int) -> float:
    """The middle of the plateau, which moves less from sample to sample than its highest point."""
    reported = np.searchsorted(-falling_scores, -_CANDIDATES, side="right")
    f1 = 2 * np.r_[0, np.cumsum(hit)][reported] / np.maximum(reported + labels, 1)
    plateau = _CANDIDATES[f1 >= _NEAR_THE_PEAK * f1.max()]
    return float(plateau[len(plateau) // 2])
