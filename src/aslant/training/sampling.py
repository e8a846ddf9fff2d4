"""What a batch shows: where its pieces are cut, how they are turned, and the labels in them.

A crop is a 2x2 mosaic of pieces, or one piece that fills it. No pixel is touched here.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aslant import geometry
from aslant.arrays import Array, Floats, Ints
from aslant.design import Design
from aslant.geometry import WHOLE_ENOUGH
from aslant.training.anchors import upright_sides
from aslant.training.recipe import Feed
from aslant.training.tiles import Labels, Tiles

_PLACE = 512  # pixels; objects in one square of this side count as one place
_COMMON = 0.15  # a class found in fewer of the places than this is drawn more often
_OVERHANG = 16  # pixels by which a piece may leave its image, so that borders are learnt too
_SEAMS = 0.3, 0.7
_SQUEEZE = 1.15  # an object this much larger than its quarter is still whole enough
_ANY_ANGLE = 0.75
_SETTLING = 0.85  # of the run; after it, sizes vary less
_SMALL = 0.7
_FOCUSED = 0.4
_TURNS = {"any": 4, "quarter": 4, "half": 2, "none": 1}


class Pieces(NamedTuple):
    """A point p of a crop shows the point `sources` + `inverse` @ (p - middle of `bounds`)."""

    tiles: Ints
    bounds: Floats  # (N, 4) in the crop
    sources: Floats  # (N, 2) in the tile
    zooms: Floats
    turns: Floats
    mirrors: Floats  # -1 or 1, applied to x before the turn

    @property
    def middles(self) -> Floats:
        return (self.bounds[:, :2] + self.bounds[:, 2:]) / 2

    @property
    def inverse(self) -> Floats:
        cos, sin = np.cos(self.turns) / self.zooms, np.sin(self.turns) / self.zooms
        return np.stack([cos * self.mirrors, sin * self.mirrors, -sin, cos], 1).reshape(-1, 2, 2)

    @property
    def reach(self) -> Floats:
        """(N, 2): how far from `sources` a piece reads."""
        return _apply(np.abs(self.inverse), (self.bounds[:, 2:] - self.bounds[:, :2]) / 2)

    def take(self, rows: Array) -> "Pieces":
        return Pieces._make(column[rows] for column in self)

    def move(self, labels: Labels) -> Labels:
        """Each label from its tile into the crop, by the piece of the same row. None is clipped."""
        forward = self.inverse.transpose(0, 2, 1) * self.zooms[:, None, None] ** 2
        points = np.concatenate([labels.boxes[:, None, :2], labels.keypoints], 1)
        points = _apply(forward[:, None], points - self.sources[:, None]) + self.middles[:, None]
        angles = geometry.wrap_angle(labels.boxes[:, 4] * self.mirrors + self.turns)
        boxes = np.c_[points[:, 0], labels.boxes[:, 2:4] * self.zooms[:, None], angles]
        headings = np.where(self.mirrors < 0, math.pi - labels.headings, labels.headings)
        return labels._replace(boxes=boxes, headings=headings + self.turns, keypoints=points[:, 1:])


class Plan(NamedTuple):
    size: int
    split: tuple[int, int]  # x and y of the mosaics' seams
    pieces: Pieces  # four a crop, row by row; those of a crop without seams are alike
    colours: Floats  # (pieces, 2): gain and saturation
    labels: Labels  # whose `tiles` are now crops
    bounds: Floats  # of the piece that shows each label


class Sampler:
    def __init__(
        self, tiles: Tiles, feed: Feed, design: Design, round_classes: Sequence[int] = ()
    ) -> None:
        self._tiles, self._feed, self._design, self._round = tiles, feed, design, round_classes
        # Tiles are stacked along y, so that one search finds the labels near any piece.
        radii = np.zeros(len(tiles.sizes))
        np.maximum.at(radii, tiles.labels.tiles, np.hypot(*tiles.labels.boxes[:, 2:4].T) / 2)
        self._radii, self._tops = radii, np.r_[0, np.cumsum(tiles.sizes[:, 1] + 1)]
        keys = self._key(tiles.labels.tiles, tiles.labels.boxes[:, 1])
        order = np.argsort(keys, stable=True)
        self._keys, self._labels = keys[order], tiles.labels.take(order)
        self._wanted = self._labels.take(~self._labels.ignored)
        weights = _object_weights(self._wanted) ** feed.balance
        self._by_weight, self._by_area = np.cumsum(weights), np.cumsum(tiles.areas)
        self._ranges = np.radians(feed.focus).reshape(-1, 2)
        self._by_focus = [
            np.cumsum(weights * np.exp(-_outside(self._wanted.boxes[:, 4], *limits) / 0.25))
            for limits in self._ranges
        ]

    def _key(self, tiles: Ints, y: Floats) -> Floats:
        return self._tops[tiles] + np.clip(y, 0, self._tiles.sizes[tiles, 1])

    def draw(self, rng: np.random.Generator, progress: float) -> Plan:
        feed, count = self._feed, 4 * self._feed.batch
        size = feed.crop
        if progress < feed.small_first:
            size = max(64, round(size * _SMALL / 32) * 32)
        least, most = np.log(feed.zoom) / (1 if progress < _SETTLING else 3)
        zooms = np.exp(rng.uniform(least, most, count)) * size / feed.crop
        mirrors = rng.choice([1.0, -1.0 if feed.mirror == "yes" else 1.0], count)
        turns = rng.integers(_TURNS[feed.rotation], size=count) * math.tau / _TURNS[feed.rotation]
        if feed.rotation == "any":
            turns += rng.uniform(0, math.tau, count) * (rng.random(count) < _ANY_ANGLE)
        chosen = _pick(self._by_weight, rng, count)
        if feed.focus:
            self._focus(rng, chosen, turns, mirrors)

        anchors = self._wanted.take(chosen)
        anywhere = rng.random(count) < feed.background
        tiles = np.where(anywhere, _pick(self._by_area, rng, count), anchors.tiles)
        sizes = self._tiles.sizes[tiles]
        points = np.where(anywhere[:, None], rng.random((count, 2)) * sizes, anchors.boxes[:, :2])
        x, y = (rng.uniform(*_SEAMS, 2) * size).astype(int).tolist()
        quarters = np.array([[0, 0, x, y], [x, 0, size, y], [0, y, x, size], [x, y, size, size]])
        bounds = np.tile(quarters.astype(float), (feed.batch, 1))
        pieces = Pieces(tiles, bounds, points, zooms, turns, mirrors)
        extents = upright_sides(pieces.move(anchors).boxes) * ~anywhere[:, None]
        # No object is enlarged out of its crop, and the largest of four gets the largest quarter.
        shrink = np.minimum(1, np.maximum(size / extents.max(1).clip(1), np.exp(least) / zooms))
        room = np.argsort(np.argsort((quarters[:, 2:] - quarters[:, :2]).min(1)))
        order = np.argsort(extents.max(1).reshape(-1, 4), 1)[:, room]
        order = (order + np.arange(0, count, 4)[:, None]).ravel()
        pieces = pieces._replace(zooms=zooms * shrink).take(order)._replace(bounds=bounds)
        extents, sizes = (extents * shrink[:, None])[order], sizes[order]

        # One that is still too large gets the whole crop.
        excess = (extents / (bounds[:, 2:] - bounds[:, :2])).max(1).reshape(-1, 4)
        too_large = excess.max(1) > _SQUEEZE
        whole = np.repeat(too_large | (rng.random(feed.batch) >= feed.mosaic), 4)
        leaders = np.repeat(np.arange(0, count, 4) + excess.argmax(1) * too_large, 4)
        bounds[whole] = 0, 0, size, size
        pieces = pieces._replace(sources=_placed(pieces, extents, sizes, rng))
        rows = np.where(whole, leaders, np.arange(count))
        colours = np.exp(rng.uniform(-1, 1, (count, 2)) * feed.colour)
        labels, frames = self._labels_in(pieces, np.unique(rows))
        return Plan(size, (x, y), pieces.take(rows), colours[rows], labels, frames)

    def _focus(
        self, rng: np.random.Generator, chosen: Ints, turns: Floats, mirrors: Floats
    ) -> None:
        """Picks objects in or near a weak range, and turns those that are outside it into it."""
        ranges = rng.integers(len(self._ranges), size=len(chosen))
        ranges[rng.random(len(chosen)) >= _FOCUSED] = -1
        for number, (low, high) in enumerate(self._ranges):
            rows = np.flatnonzero(ranges == number)
            chosen[rows] = _pick(self._by_focus[number], rng, len(rows))
            angles = self._wanted.boxes[chosen[rows], 4]
            targets = low + rng.random(len(rows)) * ((high - low) % math.pi)
            outside = _outside(angles, low, high) > 0
            turns[rows], mirrors[rows] = geometry.wrap_angle(targets - angles) * outside, 1

    def _labels_in(self, pieces: Pieces, used: Ints) -> tuple[Labels, Floats]:
        reach = pieces.reach + self._radii[pieces.tiles, None]
        tiles, y, span = pieces.tiles[used], pieces.sources[used, 1], reach[used, 1]
        first = np.searchsorted(self._keys, self._key(tiles, y - span))
        counts = np.searchsorted(self._keys, self._key(tiles, y + span), "right") - first
        owners = np.repeat(used, counts)
        rows = np.arange(len(owners)) + np.repeat(first - np.cumsum(counts) + counts, counts)
        near = np.abs(self._labels.boxes[rows, 0] - pieces.sources[owners, 0]) <= reach[owners, 0]
        owners, showing = owners[near], pieces.take(owners[near])

        labels = showing.move(self._labels.take(rows[near]))
        boxes, is_round = labels.boxes, np.isin(labels.classes, self._round)
        boxes[is_round, 2:4] = np.sqrt(boxes[is_round, 2:3] * boxes[is_round, 3:4])
        boxes[is_round, 4], labels.headings[is_round] = 0, np.nan
        shown = _shares_inside(boxes, showing)
        if self._design.upright:
            boxes[:, 2:4], boxes[:, 4] = upright_sides(boxes), 0
        labels = labels._replace(tiles=owners // 4, ignored=labels.ignored | (shown < WHOLE_ENOUGH))
        return labels.take(shown > 0), showing.bounds[shown > 0]


def _object_weights(labels: Labels) -> Floats:
    """A class gets its share of the places, raised if that is small. Crowds count as their root."""
    cells = np.c_[labels.tiles, labels.boxes[:, :2] // _PLACE].astype(np.intp)
    places = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    classes = labels.classes.max() + 1
    groups, members, crowds = np.unique(
        places * classes + labels.classes, return_inverse=True, return_counts=True
    )
    shares = np.bincount(groups % classes) / (places.max() + 1)
    weights = crowds[members] ** -0.5
    totals = np.bincount(labels.classes, weights)[labels.classes]
    return weights / totals * np.maximum(shares, np.sqrt(_COMMON * shares))[labels.classes]


def _pick(cumulative: Array, rng: np.random.Generator, count: int) -> Ints:
    return np.searchsorted(cumulative, rng.random(count) * cumulative[-1]).astype(np.intp)


def _outside(angles: Floats, low: float, high: float) -> Floats:
    """How far each angle lies outside a range that may wrap round."""
    half = (high - low) % math.pi / 2
    return np.maximum(np.abs(geometry.wrap_angle(angles - low - half)) - half, 0)


def _apply(matrices: Floats, vectors: Floats) -> Floats:
    return matrices[..., 0] * vectors[..., :1] + matrices[..., 1] * vectors[..., 1:]


def _placed(pieces: Pieces, extents: Floats, sizes: Ints, rng: np.random.Generator) -> Floats:
    """Sources that keep each piece's object whole, anywhere in it, and waste little on padding."""
    sides, inverse = pieces.bounds[:, 2:] - pieces.bounds[:, :2], pieces.inverse
    play = np.maximum(sides - extents, 0) / 2
    sources = pieces.sources + _apply(inverse, rng.uniform(-play, play))
    margins = np.minimum(pieces.reach - _OVERHANG, sizes / 2 - _OVERHANG).clip(0)
    shifts = np.clip(sources, margins, sizes - margins) - pieces.sources
    shifts = _apply(inverse.transpose(0, 2, 1), shifts) * pieces.zooms[:, None] ** 2
    return pieces.sources + _apply(inverse, np.clip(shifts, -play, play))


def _shares_inside(boxes: Floats, pieces: Pieces) -> Floats:
    sides = pieces.bounds[:, 2:] - pieces.bounds[:, :2]
    iou = geometry.paired_iou(boxes, np.c_[pieces.middles, sides, np.zeros(len(boxes))])
    areas = boxes[:, 2] * boxes[:, 3]
    return iou / (1 + iou) * (areas + sides.prod(1)) / areas
