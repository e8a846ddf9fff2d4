"""One set of objects from what overlapping windows saw: each once, and whole.

1. A box near its window's seam is dropped where a neighbouring window saw that place better.
2. A box that still reaches a seam is a piece of something longer than the overlap. Pieces that
   agree where their windows overlap are joined, through any number of windows.
3. NMS removes what two windows both saw whole.
"""

from typing import NamedTuple, Protocol

import numpy as np
import shapely

from aslant import geometry
from aslant.arrays import Array, Bools, Floats, Ints
from aslant.detection.grid import Grid
from aslant.geometry.index import connected_groups

_ENOUGH_CONTEXT = 32.0  # pixels from a seam at which a window's view counts as good as any
_SEAM_MARGIN, _SEAM_MARGIN_SHARE = 4.0, 0.1  # a box this near a seam (pixels + size) may be cut
_AGREEMENT = 0.4  # IoU of two pieces inside the overlap of their windows
_CREDIBLE = 0.3  # a piece needs this share of its partner's score to change it


class NmsLimits(Protocol):
    """The IoU above which two boxes are one object. A model's card says so."""

    @property
    def nms(self) -> float: ...

    @property
    def nms_across_classes(self) -> float: ...


class Sightings(NamedTuple):
    """Boxes in scene pixels, and the window that saw each."""

    boxes: Floats
    headings: Floats
    scores: Floats
    labels: Ints
    windows: Ints
    keypoints: Floats  # (N, K, 2)

    def take(self, rows: Ints | Bools) -> "Sightings":
        return Sightings._make(column[rows] for column in self)

    @staticmethod
    def join(parts: list["Sightings"], keypoints: int = 0) -> "Sightings":
        parts = [Sightings.of(np.empty((0, 9 + 2 * keypoints)), 0), *parts]
        return Sightings(*map(np.concatenate, zip(*parts, strict=True)))

    @staticmethod
    def of(rows: Floats, window: int) -> "Sightings":
        """From a model's candidates."""
        labels, windows = rows[:, 7].astype(np.intp), np.full(len(rows), window)
        keypoints = rows[:, 9:].reshape(len(rows), (rows.shape[1] - 9) // 2, 2)
        return Sightings(rows[:, :5], rows[:, 5], rows[:, 6], labels, windows, keypoints)

    def suppressed(self, limits: NmsLimits) -> "Sightings":
        """Those that survive NMS, best first."""
        kept = geometry.nms(
            self.boxes, self.scores, limits.nms, self.labels, limits.nms_across_classes
        )
        return self.take(kept)


def merge(seen: Sightings, grid: Grid, limits: NmsLimits) -> Sightings:
    """`seen` has been through NMS window by window. The result is sorted best first."""
    if len(grid) == 1:
        return seen
    bounds = geometry.upright_bounds(geometry.to_corners(seen.boxes))
    # Each axis is judged alone: a long piece may be cut at its ends and still run along a seam.
    margin = _SEAM_MARGIN + _SEAM_MARGIN_SHARE * (bounds[:, 2:] - bounds[:, :2])
    own = _clearance(bounds, grid.seams(seen.windows))
    best = _clearance(bounds, grid.seams(grid.most_central(seen.boxes[:, :2])))
    seen_better = (best >= margin) & (own < np.minimum(best - _SEAM_MARGIN, _ENOUGH_CONTEXT))
    keep, cut = np.flatnonzero(~seen_better.any(1)), (own < margin).sum(1) > 0
    return _join_pieces(seen.take(keep), cut[keep], grid).suppressed(limits)


def _clearance(bounds: Floats, seams: Floats) -> Floats:
    """(N, 2): the distance to the nearest seam along x and along y; negative across one."""
    return np.minimum(bounds[:, :2] - seams[:, :2], seams[:, 2:] - bounds[:, 2:])


def _join_pieces(seen: Sightings, cut: Bools, grid: Grid) -> Sightings:
    first, second = _partners(seen, cut, grid)
    linked, ends = np.unique(np.r_[first, second], return_inverse=True)
    keep = np.ones(len(cut), bool)
    keep[linked] = False
    for group in connected_groups(len(linked), *ends.reshape(2, -1)):
        members = linked[group]
        best = members[seen.scores[members].argmax()]
        members = members[seen.scores[members] >= _CREDIBLE * seen.scores[best]]
        if (whole := members[~cut[members]]).size:
            seen.boxes[best] = seen.boxes[whole[seen.scores[whole].argmax()]]
        elif len(members) > 1:
            seen.boxes[best] = _box_round(seen.take(members), grid)
        keep[best] = True
    return seen.take(keep)


def _partners(seen: Sightings, cut: Bools, grid: Grid) -> tuple[Ints, Ints]:
    """Pairs of one class from different windows, one of them cut, that show the same thing."""
    pieces = np.flatnonzero(cut)
    piece, other, _ = geometry.sparse_iou(seen.boxes[pieces], seen.boxes)
    piece = pieces[piece]
    possible = (seen.windows[piece] != seen.windows[other]) & (
        seen.labels[piece] == seen.labels[other]
    )
    piece, other = piece[possible], other[possible]
    seams = [grid.seams(seen.windows[rows]) for rows in (piece, other)]
    a, b = (_inside(seen.boxes[rows], *seams) for rows in (piece, other))
    shared = shapely.area(shapely.intersection(a, b))
    agree = shared > _AGREEMENT * (shapely.area(a) + shapely.area(b) - shared)
    return piece[agree], other[agree]


def _inside(boxes: Floats, *regions: Floats) -> Array:
    """Each box as a polygon, cut to its bounds in each of the (N, 4) regions."""
    corners = geometry.to_corners(boxes)
    limits = np.stack([geometry.upright_bounds(corners), *regions])
    low = limits[..., :2].max(0)
    high = np.maximum(low, limits[..., 2:].min(0))
    return shapely.intersection(shapely.polygons(corners), shapely.box(*low.T, *high.T))


def _box_round(pieces: Sightings, grid: Grid) -> Floats:
    """What a piece claims beyond its window is a guess, so that is left out."""
    points = shapely.get_coordinates(_inside(pieces.boxes, grid.seams(pieces.windows)))
    return geometry.from_corners(points)[0]
