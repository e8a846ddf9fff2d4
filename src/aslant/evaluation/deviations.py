"""How far each prediction is from its label, beyond what IoU says. Both come in pairs."""

import math

import numpy as np

from aslant import geometry
from aslant.arrays import Bools, Floats
from aslant.objects import Objects

SQUARISH = 1.2  # below this aspect ratio, which side is the longer one is noise


def elongated(boxes: Floats) -> Bools:
    return boxes[:, 2] >= SQUARISH * boxes[:, 3]


def angle_errors(found: Floats, truth: Floats) -> Floats:
    """Degrees clockwise from each labelled box; modulo 90 where that is squarish."""
    turn = found[:, 4] - truth[:, 4]
    halves, quarters = geometry.wrap_angle(turn), geometry.wrap_angle(turn, math.pi / 2)
    return np.degrees(np.where(elongated(truth), halves, quarters))


def fronts_right(found: Objects, truth: Objects) -> Floats:
    """1 where the heading is within 45 degrees, 0 where not, and NaN where either has none."""
    swing = np.abs(geometry.wrap_angle(found.headings - truth.headings, math.tau))
    return np.where(np.isnan(swing), np.nan, swing <= math.pi / 4)


def keypoint_errors(found: Objects, truth: Objects) -> Floats:
    """The mean distance of the points that both mark, over the label's long side; or else NaN."""
    if found.keypoints.shape != truth.keypoints.shape:
        return np.full(len(truth), np.nan)
    distances = np.linalg.norm(found.keypoints - truth.keypoints, axis=2)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.nansum(distances, 1) / np.isfinite(distances).sum(1) / truth.boxes[:, 2]
