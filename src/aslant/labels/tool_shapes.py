"""Objects as the labelling tools hold them: a rotated box where that fits, and else a polygon."""

from typing import NamedTuple

import numpy as np

from aslant import geometry
from aslant.arrays import Bools, Floats
from aslant.objects import Objects

_SQUARE_ENOUGH = 0.02  # pixels; allows for corners that were rounded to two decimals


class ToolShapes(NamedTuple):
    points: Floats  # (N, 4, 2)
    boxes: Floats  # cx, cy, first side, second side, and the first's angle in [0, 2 pi)
    is_box: Bools

    @staticmethod
    def of(objects: Objects) -> "ToolShapes":
        """Rectangles come clockwise, as the tools' boxes are; their first edge stays first."""
        turned = geometry.clockwise(objects.corners)
        a, b, c, d = turned.transpose(1, 0, 2)
        along, across = (b - a + c - d) / 2, (d - a + c - b) / 2
        angles = np.arctan2(along[:, 1], along[:, 0]) % (2 * np.pi)
        boxes = np.c_[objects.centres, np.hypot(*along.T), np.hypot(*across.T), angles]
        is_box = (np.abs(geometry.to_corners(boxes) - turned) <= _SQUARE_ENOUGH).all((1, 2))
        return ToolShapes(np.where(is_box[:, None, None], turned, objects.corners), boxes, is_box)
