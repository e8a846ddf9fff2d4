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


def average_precision(hits: Ints, counted: Bools, labels: int, eleven_points: bool) -> float:
    """`counted` marks the ranked predictions that are not ignored; `hits` are the true positives.

    Precision peaks at hits and recall moves only there, so the curve is needed nowhere else.
    """
    hits = hits[counted[hits]]
    found = np.arange(1, len(hits) + 1)
    precision = found / np.cumsum(counted)[hits]
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    if eleven_points:
        return float(
            np.append(envelope, 0)[np.searchsorted(found / labels, _ELEVEN_RECALLS)].mean()
        )
    return float(envelope.sum() / labels)
