"""Adjacent files read as one scene."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from rasterio.transform import Affine

from aslant.arrays import Floats, Ints
from aslant.errors import ImageError
from aslant.geometry.index import connected_groups, meeting_pairs
from aslant.imagery.array import thin_out
from aslant.imagery.georeference import same_crs
from aslant.imagery.source import Image, Pixels, Source, Window

_OPEN_FILES = 64


def group_adjacent(images: Sequence[Image]) -> list[list[int]]:
    """The images' indices, grouped by touching or overlapping on the map."""
    for image in images:
        if image.georeference is None or image.georeference.transform is None:
            raise ImageError(f"{image}: has no map transform, so it has no place in a mosaic")
        assert images[0].georeference
        if not same_crs(image.georeference.crs, images[0].georeference.crs):
            raise ImageError(f"{image}: its CRS differs from that of {images[0]}, in one mosaic")
    outlines = np.array([_outline(image, images[0]) for image in images]).reshape(-1, 4, 2)
    bounds = np.concatenate([outlines.min(1) - 0.5, outlines.max(1) + 0.5], 1)
    return [
        group.tolist() for group in connected_groups(len(images), *meeting_pairs(bounds, bounds))
    ]


def _outline(image: Image, grid: Image) -> Floats:
    """The corners of `image` in the pixels of `grid`."""
    to_grid = ~_transform(grid) @ _transform(image)
    corners = (0, 0), (image.width, 0), (image.width, image.height), (0, image.height)
    return np.array([to_grid @ corner for corner in corners])


def _transform(image: Image) -> Affine:
    assert image.georeference
    return image.georeference.transform


class MosaicSource(Source):
    """Sources on one pixel grid. Where they overlap, the first with valid pixels wins.

    `reopen` opens a part by its index, as there may be more than can stay open at once.
    """

    def __init__(self, parts: Sequence[Source], reopen: Callable[[int], Source]) -> None:
        first = parts[0]
        self.parts = [part.image for part in parts]
        places = np.array([_place(part, first) for part in parts])
        origin = places[:, :2].min(0)
        self.places = places - np.tile(origin, 2)
        width, height = self.places[:, 2:].max(0).tolist()
        transform = _transform(first.image) @ Affine.translation(*origin.tolist())
        assert first.image.georeference
        georeference = replace(first.image.georeference, transform=transform)
        name = f"{first.image} and {len(parts) - 1} adjacent"
        self.image = Image(name, None, width, height, georeference)
        self.dtype, self.bands, self.decibels = first.dtype, first.bands, first.decibels
        self.files = tuple(file for part in parts for file in part.files)
        self.row_bytes = max(part.row_bytes for part in parts)
        self._reopen = reopen
        self._open: OrderedDict[int, Source] = OrderedDict()

    def read(self, window: Window, step: int = 1) -> Pixels:
        rows = thin_out(window.height, step) + window.top
        columns = thin_out(window.width, step) + window.left
        values = np.zeros((len(rows), len(columns), self.bands), self.dtype)
        filled = np.zeros(values.shape[:2], bool)
        for index in self._parts_meeting(window):
            place = Window(*self.places[index].tolist())
            (top, bottom) = np.searchsorted(rows, [place.top, place.bottom])
            (left, right) = np.searchsorted(columns, [place.left, place.right])
            part = self._part(index).read(window.within(place).moved(-place.left, -place.top))
            shared = window.within(place)
            picked = (
                np.ix_(rows[top:bottom] - shared.top, columns[left:right] - shared.left)
                if step > 1
                else ...
            )
            target = np.s_[top:bottom, left:right]
            fresh = ~filled[target] if part.valid is None else part.valid[picked] & ~filled[target]
            np.copyto(values[target], part.values[picked], where=fresh.all() or fresh[..., None])
            filled[target] |= fresh
        return Pixels(values, None if filled.all() else filled)

    def _parts_meeting(self, window: Window) -> list[int]:
        meets = (self.places[:, :2] < window[2:]) & (self.places[:, 2:] > window[:2])
        return np.flatnonzero(meets.all(1)).tolist()

    def _part(self, index: int) -> Source:
        if index not in self._open:
            if len(self._open) == _OPEN_FILES:
                self._open.popitem(last=False)[1].close()
            self._open[index] = self._reopen(index)
        self._open.move_to_end(index)
        return self._open[index]

    def part_at(self, points: Floats) -> Ints:
        """For (N, 2) points, the first part that holds each; the nearest for one in a gap."""
        owners = np.full(len(points), len(self.parts))
        point, part = meeting_pairs(np.tile(points, 2), self.places.astype(float))
        np.minimum.at(owners, point, part)
        for stray in np.flatnonzero(owners == len(self.parts)):
            nearest = np.clip(points[stray], self.places[:, :2], self.places[:, 2:])
            owners[stray] = np.abs(nearest - points[stray]).sum(1).argmin()
        return owners

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


def _place(part: Source, first: Source) -> Window:
    """Where `part` lies among the pixels of `first`, to the nearest pixel."""
    image, outline = part.image, _outline(part.image, first.image)
    if np.abs(outline - outline[0] - _outline(image, image)).max() > 0.5:
        raise ImageError(f"{image}: its pixels differ in size or rotation from {first.image}")
    if (part.dtype, part.bands) != (first.dtype, first.bands):
        raise ImageError(f"{image}: its bands differ in number or type from {first.image}")
    return image.whole.moved(round(outline[0, 0]), round(outline[0, 1]))
