"""Polygons that say where to look: read from a GIS file, and laid over any image."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from aslant.arrays import Array, Bools, Floats, Ints
from aslant.errors import ImageError, LabelError
from aslant.imagery import Image
from aslant.labels.vector import read_layer
from aslant.objects import Objects

POLYGONAL = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
_SIDE = np.linspace(0, 1, 4, endpoint=False)  # a straight edge bends in another CRS
_RING = np.c_[np.r_[_SIDE, [1] * 4, 1 - _SIDE, [0] * 4], np.r_[[0] * 4, _SIDE, [1] * 4, 1 - _SIDE]]


@dataclass(frozen=True, eq=False)
class Polygons:
    """With no CRS, coordinates are an image's own: on its map if it has one, and else pixels.

    Tests bring image positions to the polygons, since a coastline or a country does not survive
    projection into one image's zone. Only the part near an image is ever moved into its pixels.
    """

    name: str
    shapes: Array
    crs: str | None = None
    fields: dict[str, Array] = field(default_factory=dict)
    files: tuple[Path, ...] = ()

    @staticmethod
    def of(given: Any) -> "Polygons":
        """From a GIS file, a GeoDataFrame, a shapely geometry or a list of geometries."""
        if isinstance(given, str | os.PathLike):
            layer = read_layer(Path(given))
            found = Polygons(str(given), layer.shapes(), layer.crs, layer.fields, (layer.file,))
        else:
            crs = getattr(given, "crs", None)
            shapes = np.array(getattr(given, "geometry", given), object).reshape(-1)
            found = Polygons("the polygons", shapes, crs and crs.to_wkt())
        kinds = shapely.get_type_id(found.shapes)
        if wrong := [s for s in found.shapes[~np.isin(kinds, POLYGONAL)] if s is not None]:
            raise LabelError(
                f"{found.name}: holds a {wrong[0].geom_type}, where polygons are needed"
            )
        if not (kinds >= 0).any():
            raise LabelError(f"{found.name}: holds no polygons")
        return found

    @cached_property
    def _tree(self) -> Any:
        shapes = shapely.make_valid(self.shapes)
        shapely.prepare(shapes)
        return shapely.STRtree(shapes)

    def touches(self, image: Image, bounds: Floats) -> Bools:
        """For (N, 4) pixel bounds, whether any polygon meets each."""
        outlines, unsure = self._outlines(image, bounds)
        return unsure | self._any(outlines, shapely.intersects)

    def covers(self, image: Image, bounds: Floats) -> Bools:
        """For (N, 4) pixel bounds, whether one polygon holds all of each."""
        outlines, unsure = self._outlines(image, bounds)
        return ~unsure & self._any(outlines, shapely.covers)

    def holds(self, image: Image, points: Floats) -> Bools:
        """For (N, 2) pixel positions, whether any polygon holds each."""
        return self._any(shapely.points(self._placed(image, points)), shapely.intersects)

    def count(self, objects: Objects) -> Ints:
        """(polygons, classes): the objects whose centre is in each polygon."""
        centres = objects.centres
        for image, rows in objects.rows_by_image():
            centres[rows] = self._placed(image, centres[rows])
        inside, polygon = self._pairs(shapely.points(centres), shapely.intersects)
        totals = np.zeros((len(self.shapes), len(objects.classes)), np.intp)
        np.add.at(totals, (polygon, objects.labels[inside]), 1)
        return totals

    def bounds_round(self, image: Image) -> Floats:
        """Upright bounds in the polygons' CRS that hold all of the image."""
        outline = self._surroundings(image)
        return np.array([-np.inf, -np.inf, np.inf, np.inf] if outline is None else outline.bounds)

    def in_pixels(self, image: Image, shapes: Array) -> Array:
        """Shapes in the polygons' CRS, moved into the image's pixels."""
        return shapely.transform(shapes, lambda points: self.points_in_pixels(image, points))

    def points_in_pixels(self, image: Image, points: Floats) -> Floats:
        place = image.georeference
        if place is None or not len(points):
            return points
        with np.errstate(invalid="ignore"):  # beyond where a projection holds, it gives infinity
            moved = place.from_map(points, self.crs)
        return np.nan_to_num(moved, copy=False, nan=1e9, posinf=1e9, neginf=-1e9)

    def area_in(self, image: Image) -> Any:
        """The part of the image that the polygons cover, as one shape in its pixels."""
        outline, shapes = self._surroundings(image), self._tree.geometries
        if outline is not None:
            near = shapely.intersection(shapes[self._tree.query(outline)], outline)
            shapes = shapely.segmentize(near, outline.length / 200)
        inside = shapely.union_all(shapely.make_valid(self.in_pixels(image, shapes)))
        return inside & shapely.box(*image.whole)

    def _surroundings(self, image: Image) -> Any:
        """The image and a little more in the polygons' CRS, or None where that tears it apart."""
        margin = np.array([-1, -1, 1, 1]) * (0.01 * max(image.width, image.height) + 1)
        outlines, unsure = self._outlines(image, (image.whole + margin)[None])
        return None if unsure[0] else shapely.make_valid(outlines[0])

    def _pairs(self, shapes: Array, test: Any) -> tuple[Ints, Ints]:
        # The tree's own predicates would prepare `shapes`; it is the polygons that are intricate.
        near, polygon = self._tree.query(shapes)
        passed = test(self._tree.geometries[polygon], shapes[near])
        return near[passed], polygon[passed]

    def _any(self, shapes: Array, test: Any) -> Bools:
        return np.bincount(self._pairs(shapes, test)[0], minlength=len(shapes)) > 0

    def _outlines(self, image: Image, bounds: Floats) -> tuple[Array, Bools]:
        """Bounds as polygons, and which of them the CRS tears apart, as at the antimeridian."""
        low, high = bounds[:, None, :2], bounds[:, None, 2:]
        rings = self._placed(image, low + _RING * (high - low))
        with np.errstate(invalid="ignore"):
            steps = np.linalg.norm(rings - np.roll(rings, 1, 1), axis=2)
            unsure = ~(steps.max(1) < 0.4 * steps.sum(1))
        rings[unsure] = 0
        return shapely.polygons(rings), unsure

    def _placed(self, image: Image, points: Floats) -> Floats:
        place = image.georeference
        if place is None or place.crs is None:
            if self.crs is not None:
                raise ImageError(f"{image}: has no CRS, so {self.name} cannot be laid over it")
            return place.to_map(points) if place else points
        try:
            return place.to_map(points, self.crs)
        except ValueError as error:
            raise ImageError(f"{image}: {self.name} cannot be laid over it: {error}") from error
