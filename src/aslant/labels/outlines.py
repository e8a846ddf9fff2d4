"""Outlines with any number of points, as four corners."""

import numpy as np
import shapely

from aslant import geometry
from aslant.arrays import Floats, Ints

_FEW_POINTS = 8  # `from_corners` is fastest up to here, and quadratic in a hull's points


def corners_of(points: Floats, starts: Ints, counts: Ints) -> Floats:
    """(N, 4, 2) for the outlines that have `counts` of the (M, 2) points from `starts` on.

    Four points are kept, unless two edges cross. Any other number gets its smallest rectangle.
    """
    counts = counts - ((counts > 4) & (points[starts] == points[starts + counts - 1]).all(1))
    corners = np.empty((len(counts), 4, 2))
    for count in np.unique(counts).tolist():
        mine = counts == count
        outlines = points.take(starts[mine, None] + np.arange(count), 0)
        if count > _FEW_POINTS:
            outlines = _envelopes(outlines)
        corners[mine] = (
            outlines if count == 4 else geometry.to_corners(geometry.from_corners(outlines))
        )
    return geometry.untangle(corners)


def _envelopes(outlines: Floats) -> Floats:
    """Four points of each smallest rectangle; of a line or a point, its last is repeated."""
    origins = outlines[:, :1]  # GEOS loses precision far from zero
    envelopes = shapely.oriented_envelope(shapely.linestrings(outlines - origins))
    counts = shapely.get_num_coordinates(envelopes)[:, None]
    picked = counts.cumsum(0) - counts + np.minimum(np.arange(4), counts - 1)
    return shapely.get_coordinates(envelopes)[picked] + origins
