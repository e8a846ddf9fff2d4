"""Boxes laid out for the kernels, with their trigonometry done once."""

import math

import numpy as np

from aslant.arrays import Floats
from aslant.geometry.intersection import Frame
from aslant.geometry.jit import inlined, kernel


def frames_of(boxes: Floats) -> tuple[Floats, Floats]:
    """(N, 5) boxes as (N, 6) frames and (N, 4) upright bounds."""
    frames, bounds = np.empty((len(boxes), 6)), np.empty((len(boxes), 4))
    if not _fill(boxes, frames, bounds):
        raise ValueError("boxes must not hold NaN or infinity")
    return frames, bounds


@kernel
def _fill(boxes: Floats, frames: Floats, bounds: Floats) -> bool:
    finite = True
    for n in range(len(boxes)):
        x, y, a, b = boxes[n, 0], boxes[n, 1], abs(boxes[n, 2]) / 2, abs(boxes[n, 3]) / 2
        cos, sin = math.cos(boxes[n, 4]), math.sin(boxes[n, 4])
        frames[n, 0], frames[n, 1], frames[n, 2], frames[n, 3] = x, y, a, b
        frames[n, 4], frames[n, 5] = cos, sin
        reach_x, reach_y = a * abs(cos) + b * abs(sin), a * abs(sin) + b * abs(cos)
        bounds[n, 0], bounds[n, 1] = x - reach_x, y - reach_y
        bounds[n, 2], bounds[n, 3] = x + reach_x, y + reach_y
        finite &= math.isfinite(x + y + reach_x)
    return finite


@inlined
def frame_at(frames: Floats, n: int) -> Frame:
    return frames[n, 0], frames[n, 1], frames[n, 2], frames[n, 3], frames[n, 4], frames[n, 5]
