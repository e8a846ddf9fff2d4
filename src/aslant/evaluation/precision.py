"""Average precision from ranked matches."""

import numpy as np

from aslant.arrays import Bools, Floats, Ints

_ROUNDING = 1e-12  # an IoU that equals its threshold must not pass it by a rounding error
_ELEVEN_RECALLS = np.arange(0.0, 1.1, 0.1)  # as the devkit computes them, last bits included


def outcomes(best: Ints, iou: Floats, threshold: float) -> tuple[Ints, Bools]:
    """Of predictions in rank order: those that are first to their label, and all that reach one."""
    reaches = iou > threshold + _ROUNDING
    ranks = np.flatnonzero(reaches)
    _, first = np.unique(best[ranks], return_index=True)
    return np.sort(ranks[first]), reaches


def precision_envelope(hits: Ints, counted: Bools) -> Floats:
    """The best precision at or beyond each hit, which is the precision-recall curve.

    `counted` marks the ranked predictions that are not ignored; `hits` are the true positives.
    Precision peaks at hits and recall moves only there, so the curve is needed nowhere else.
    """
    hits = hits[counted[hits]]
    precision = np.arange(1, len(hits) + 1) / np.cumsum(counted)[hits]
    return np.maximum.accumulate(precision[::-1])[::-1]


def precision_at(recalls: Floats, envelope: Floats, labels: int) -> Floats:
    """0 at a recall that is never reached."""
    reached = np.arange(1, len(envelope) + 1) / labels
    return np.append(envelope, 0)[np.searchsorted(reached, recalls)]


def average_precision(hits: Ints, counted: Bools, labels: int, eleven_points: bool) -> float:
    envelope = precision_envelope(hits, counted)
    if eleven_points:
        return float(precision_at(_ELEVEN_RECALLS, envelope, labels).mean())
    return float(envelope.sum() / labels)
