"""How far labels lie from predictions on the whole."""

import numpy as np

from aslant.arrays import Floats
from aslant.evaluation.trial import Trial

_FEWEST_MATCHES = 30
_MEDIAN_ERROR = 1.86  # a median's standard error, in median deviations over the root of the count


def label_shift(trial: Trial, upright: bool = False) -> Floats:
    """The median x and y from a hit to its label; zero along an axis where that may be chance.

    Labelling tools disagree by half a pixel on where a pixel is. Flips and turns average that
    out of a model, and on small objects it costs several points of AP.
    """
    matches = trial.matches(upright)
    hit, _ = matches.judged(0.5)
    if hit.sum() < _FEWEST_MATCHES:
        return np.zeros(2)
    misses = matches.truth.centres[matches.best[hit]] - matches.found.centres[hit]
    median = np.median(misses, 0)
    error = _MEDIAN_ERROR * np.median(np.abs(misses - median), 0) / np.sqrt(len(misses))
    return median * (np.abs(median) > 2 * error)
