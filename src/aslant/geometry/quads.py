"""Quadrilaterals as people label them, which need not be rectangles, or even convex."""

import numpy as np

from aslant.arrays import Floats, Ints
from aslant.geometry.boxes import bounds_to_corners, upright_bounds
from aslant.geometry.index import meeting_pairs
from aslant.geometry.jit import inlined, kernel
from aslant.geometry.tensors import as_floats

WHOLE_ENOUGH = 0.7  # an object with less of its area inside a tile or crop is ignored there


def quad_areas(quads: Floats) -> Floats:
    """Areas of (N, 4, 2) corners, positive where they run clockwise on screen."""
    return _cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]) / 2


def _cross(u: Floats, v: Floats) -> Floats:
    return u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]


def clockwise(quads: Floats) -> Floats:
    """(N, 4, 2) corners, reversed where they run the other way. The first edge stays first."""
    return np.where(quad_areas(quads)[:, None, None] < 0, quads[:, [1, 0, 3, 2]], quads)


def shared_areas(a: Floats, b: Floats) -> Floats:
    """The area that a[i] shares with b[i], for (N, 4, 2) corners."""
    each = np.arange(len(a))
    return _shared_areas(as_floats(a), as_floats(b), each, each)


def shares_inside(corners: Floats, bounds: Floats) -> Floats:
    """The share of each object's area that lies in its (N, 4) bounds, or in the one given.

    For an object without area it is 1 or 0, by its centre.
    """
    bounds = np.broadcast_to(bounds, (len(corners), 4))
    areas, centres = np.abs(quad_areas(corners)), corners.mean(1)
    shared = shared_areas(corners, bounds_to_corners(bounds))
    holds = ((centres >= bounds[:, :2]) & (centres <= bounds[:, 2:])).all(1)
    return np.divide(shared, areas, out=holds.astype(float), where=areas > 1e-9).round(9)


def untangle(quads: Floats) -> Floats:
    """(N, 4, 2) corners, reordered where two edges cross. The first corner stays first."""
    edges = [quads[:, (k + 1) % 4] - quads[:, k] for k in range(4)]
    turns = [_cross(edges[k - 1], edges[k]) for k in range(4)]
    # Two edges cross when the outline turns one way at one end of each and back at the other.
    flips = [turns[k] * turns[(k + 1) % 4] < 0 for k in range(4)]
    result = quads.copy()
    for edge, order in enumerate(([0, 2, 1, 3], [0, 1, 3, 2])):
        crossed = flips[edge] & flips[edge + 2]
        result[crossed] = quads[crossed][:, order]
    return result


def sparse_quad_iou(
    a: Floats, b: Floats, groups: tuple[Ints, Ints] | None = None
) -> tuple[Ints, Ints, Floats]:
    """Like `sparse_iou` for (N, 4, 2) and (M, 4, 2) corners.

    With `groups`, a number for each of `a` and of `b`, only pairs within a group are listed.
    """
    a, b = as_floats(a), as_floats(b)
    bounds_a, bounds_b = upright_bounds(a), upright_bounds(b)
    if groups is not None and len(a) and len(b):
        # Give each group its own square of the plane, so that one search serves them all.
        pitch = 2 * (max(a.max(), b.max()) - min(a.min(), b.min())) + 1
        side = int(max(groups[0].max(), groups[1].max()) ** 0.5) + 1
        for bounds, group in zip((bounds_a, bounds_b), groups, strict=True):
            bounds += pitch * np.stack(np.divmod(group, side) * 2, 1)
    rows, columns = meeting_pairs(bounds_a, bounds_b)
    shared = _shared_areas(a, b, rows, columns)
    union = np.abs(quad_areas(a))[rows] + np.abs(quad_areas(b))[columns] - shared
    hit = np.flatnonzero((shared > 1e-12 * union) & (union > 0))
    return rows[hit], columns[hit], shared[hit] / union[hit]


@kernel
def _shared_areas(a: Floats, b: Floats, rows: Ints, columns: Ints) -> Floats:
    """A polygon is the signed sum of the strips under its edges, so overlaps of strips add up."""
    areas = np.empty(len(rows))
    for pair in range(len(rows)):
        i, j = rows[pair], columns[pair]
        total = 0.0
        for m in range(4):
            first = _edge(a, i, m, a[i, 0, 0], a[i, 0, 1])
            for n in range(4):
                total += _area_under_both(first, _edge(b, j, n, a[i, 0, 0], a[i, 0, 1]))
        areas[pair] = abs(total)
    return areas


Edge = tuple[float, float, float, float]


@inlined
def _edge(quads: Floats, n: int, corner: int, x: float, y: float) -> Edge:
    end = (corner + 1) % 4
    return (
        quads[n, corner, 0] - x,
        quads[n, corner, 1] - y,
        quads[n, end, 0] - x,
        quads[n, end, 1] - y,
    )


@inlined
def _area_under_both(first: Edge, second: Edge) -> float:
    """The integral of the lower edge where both exist; negative if they run opposite ways."""
    (ax0, ay0, ax1, ay1), (bx0, by0, bx1, by1) = first, second
    left, right = max(min(ax0, ax1), min(bx0, bx1)), min(max(ax0, ax1), max(bx0, bx1))
    if left >= right:
        return 0.0
    a_slope, b_slope = (ay1 - ay0) / (ax1 - ax0), (by1 - by0) / (bx1 - bx0)
    a_left, a_right = ay0 + a_slope * (left - ax0), ay0 + a_slope * (right - ax0)
    b_left, b_right = by0 + b_slope * (left - bx0), by0 + b_slope * (right - bx0)
    # min(a, b) = (a + b - |a - b|) / 2, and the mean of |a - b| is smaller where they cross.
    gap_left, gap_right = a_left - b_left, a_right - b_right
    gaps = abs(gap_left) + abs(gap_right)
    if gap_left * gap_right < 0:
        gaps = (gap_left * gap_left + gap_right * gap_right) / gaps
    area = (a_left + a_right + b_left + b_right - gaps) * (right - left) / 4
    return area if (ax1 > ax0) == (bx1 > bx0) else -area
