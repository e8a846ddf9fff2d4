"""Boxes, their corners and their headings."""

import math
from typing import Any

import numpy as np

from aslant.arrays import Floats
from aslant.geometry.jit import kernel
from aslant.geometry.tensors import as_boxes, as_floats, like

QUARTER = math.pi / 2
_FEW_POINTS = 8  # the rectangle fit is cubic in the points, so more are first cut to their hull


def wrap_angle(angles: Any, period: float = math.pi, start: float | None = None) -> Floats:
    """Angles moved by whole periods into [start, start + period), centred on 0 by default."""
    start = -period / 2 if start is None else start
    wrapped = angles - np.floor((angles - start) / period) * period
    return np.where((wrapped < start) | (wrapped >= start + period), start, wrapped)


def normalise(boxes: Any) -> Any:
    """The same (N, 5) rectangles with w >= h and the angle in [-pi/2, pi/2)."""
    result = as_boxes(boxes).copy()
    width, height = np.abs(result[:, 2]), np.abs(result[:, 3])
    result[:, 2], result[:, 3] = np.maximum(width, height), np.minimum(width, height)
    result[:, 4] = wrap_angle(result[:, 4] + (width < height) * QUARTER)
    return like(boxes, result)


def to_corners(boxes: Any, headings: Any = None) -> Any:
    """(N, 5) boxes as (N, 4, 2) corners, clockwise on screen.

    An upright box starts at its top left. With a heading (NaN for none), the edge from the first
    corner to the second is the front.
    """
    cx, cy, width, height, angle = as_boxes(boxes).T
    if headings is not None:
        turns = np.nan_to_num(np.round((as_floats(headings) - angle) / QUARTER) + 1)
        sideways = turns % 2 == 1
        width, height = np.where(sideways, height, width), np.where(sideways, width, height)
        angle = angle + turns * QUARTER
    cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
    along = width[:, None] * [-0.5, 0.5, 0.5, -0.5]
    across = height[:, None] * [-0.5, -0.5, 0.5, 0.5]
    x, y = cx[:, None] + along * cos - across * sin, cy[:, None] + along * sin + across * cos
    return like(boxes, np.stack([x, y], -1))


def from_corners(corners: Any) -> Any:
    """The smallest rectangles round (N, K, 2) points in any order, as (N, 5) boxes.

    (N, 8) rows and a single (K, 2) polygon are accepted too.
    """
    points = as_floats(corners)
    if points.size == 0:
        return like(corners, np.empty((0, 5)))
    if points.ndim < 3 and points.shape[-1] in (2, 8):
        points = points.reshape((-1, 4, 2) if points.shape[-1] == 8 else (1, -1, 2))
    if points.ndim != 3 or points.shape[2] != 2:
        raise ValueError(f"corners must have shape (N, K, 2) or (N, 8); got {points.shape}")
    if points.shape[1] <= _FEW_POINTS:
        boxes = _smallest_rectangles(points, True)
    else:
        import shapely

        hulls = shapely.convex_hull(shapely.multipoints(points))
        boxes = np.concatenate(
            [_smallest_rectangles(shapely.get_coordinates(hull)[None], False) for hull in hulls]
        )
    return like(corners, normalise(boxes))


@kernel
def _smallest_rectangles(polygons: Floats, any_order: bool) -> Floats:
    """The smallest rectangle has a side along two of the points: neighbours, on a hull."""
    count, points = polygons.shape[:2]
    boxes = np.zeros((count, 5))
    for n in range(count):
        x0, y0 = polygons[n, 0, 0], polygons[n, 0, 1]
        boxes[n, 0], boxes[n, 1] = x0, y0
        smallest, best_cos, best_sin = math.inf, 1.0, 0.0
        for first in range(points - 1):
            for second in range(first + 1, points if any_order else first + 2):
                dx = polygons[n, second, 0] - polygons[n, first, 0]
                dy = polygons[n, second, 1] - polygons[n, first, 1]
                length = math.sqrt(dx * dx + dy * dy)
                if length == 0:
                    continue
                cos, sin = dx / length, dy / length
                left = right = top = bottom = 0.0
                for point in range(1, points):
                    x, y = polygons[n, point, 0] - x0, polygons[n, point, 1] - y0
                    along, across = x * cos + y * sin, y * cos - x * sin
                    left, right = min(left, along), max(right, along)
                    top, bottom = min(top, across), max(bottom, across)
                area = (right - left) * (bottom - top)
                if area < smallest * (1 - 1e-9):  # on a tie the earlier edge wins, not rounding
                    smallest, best_cos, best_sin = area, cos, sin
                    along, across = (left + right) / 2, (top + bottom) / 2
                    boxes[n, 0] = x0 + along * cos - across * sin
                    boxes[n, 1] = y0 + along * sin + across * cos
                    boxes[n, 2], boxes[n, 3] = right - left, bottom - top
        boxes[n, 4] = math.atan2(best_sin, best_cos)
    return boxes


def upright_bounds(corners: Floats) -> Floats:
    """(N, 4, 2) corners as (N, 4): left, top, right, bottom."""
    a, b, c, d = corners.transpose(1, 0, 2)  # several times faster than a reduction over four
    low = np.minimum(np.minimum(a, b), np.minimum(c, d))
    return np.concatenate([low, np.maximum(np.maximum(a, b), np.maximum(c, d))], 1)


def bounds_to_corners(bounds: Floats) -> Floats:
    """(N, 4) left, top, right, bottom as (N, 4, 2) corners."""
    return bounds[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)


def heading_of(corners: Floats) -> Floats:
    """The direction from the centre of (N, 4, 2) corners to the middle of their first edge."""
    forward = corners[:, 0] + corners[:, 1] - corners[:, 2] - corners[:, 3]
    return wrap_angle(np.arctan2(forward[:, 1], forward[:, 0]), math.tau)
