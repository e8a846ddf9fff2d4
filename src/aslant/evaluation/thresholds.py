"""The score at which each class is best reported."""

import numpy as np

from aslant.arrays import Bools, Floats, Ints
from aslant.evaluation.trial import Trial

_CANDIDATES = np.arange(5, 91) / 100
_NEAR_THE_PEAK = 0.99
ENOUGH_LABELS = 20  # with fewer, the peak is chance


def best_thresholds(trial: Trial, upright: bool = False) -> dict[str, float]:
    """For each class of the labels, the score with the best F1 at IoU 0.5.

    A class with few labels gets the best score for all classes together.
    """
    matches = trial.matches(upright)
    scores, totals = matches.found.scores, matches.totals
    hit, counted = matches.judged(0.5)

    def peak(ranked: Ints, labels: int) -> float:
        rows = ranked[counted[ranked]]
        return _peak_of_f1(scores[rows], hit[rows], labels)

    pooled = peak(np.argsort(-scores), totals.sum())
    return {
        name: peak(ranked, total) if total >= ENOUGH_LABELS else pooled
        for name, ranked, total in zip(trial.truth.classes, matches.ranked, totals, strict=True)
    }


def _peak_of_f1(falling_scores: Floats, hit: Bools, labels: int) -> float:
    """The middle of the plateau, which moves less from sample to sample than its highest point."""
    reported = np.searchsorted(-falling_scores, -_CANDIDATES, side="right")
    f1 = 2 * np.r_[0, np.cumsum(hit)][reported] / np.maximum(reported + labels, 1)
    plateau = _CANDIDATES[f1 >= _NEAR_THE_PEAK * f1.max()]
    return float(plateau[len(plateau) // 2])
