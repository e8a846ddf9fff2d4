"""Labels drawn in a GIS, in any CRS, laid over the rasters that they cover."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from aslant import geometry
from aslant.arrays import Array, Bools, Floats, Ints
from aslant.errors import ImageError, LabelError
from aslant.geometry import WHOLE_ENOUGH, shares_inside
from aslant.imagery import Image
from aslant.imagery.headers import describe_all
from aslant.labels.collector import is_set
from aslant.labels.documents import Document
from aslant.labels.limits import LARGEST_NUMBER
from aslant.labels.outlines import corners_of
from aslant.labels.own_geopackage import read_own_layer
from aslant.labels.polygons import POLYGONAL, Polygons
from aslant.labels.problems import place
from aslant.labels.reader import UNNAMED, Reading
from aslant.labels.vector import Layer, read_layer
from aslant.labels.wkb import rings_in
from aslant.objects import CUT, Objects

_CLASS_FIELDS = ("class", "class_name", "classname", "label", "category")
_SMALLEST_OBJECT = 1.0  # pixels; a raster on which labels are smaller is not the one they are for
_LISTED_FIELDS = 8


def recognise(document: Document) -> bool:
    if document.suffix != ".json":
        return True
    return isinstance(document.json, dict) and document.json.get("type") == "FeatureCollection"


def read(documents: Sequence[Document], reading: Reading) -> Objects:
    nearby = [Image(path.stem, path) for path in reading.finder.files]
    images, failures = describe_all(nearby, georeference=True)
    for path, cause in failures:
        reading.report("unreadable image", path, 0, cause)
    rasters = [image for image in images if image.georeference]
    parts = [part for document in documents for part in _read_file(document.path, rasters, reading)]
    return Objects.join(parts).with_equal_images_joined()


class _Features:
    """A layer's polygons as plain points, which can be laid over any raster."""

    def __init__(self, layer: Layer) -> None:
        self._frame = Polygons(str(layer.file), np.empty(0, object), layer.crs)
        plain, rings = rings_in(layer.wkb)
        shapes = layer.shapes(~plain)
        shapes[~np.isin(shapely.get_type_id(shapes), POLYGONAL)] = None
        self._points = np.r_[rings[:, :4].reshape(-1, 2), shapely.get_coordinates(shapes)]
        self._starts, self._counts = np.empty((2, len(plain)), np.intp)
        self._counts[plain], self._counts[~plain] = (
            4,
            (counts := shapely.get_num_coordinates(shapes)),
        )
        self._starts[plain] = 4 * np.arange(len(rings))
        self._starts[~plain] = 4 * len(rings) + counts.cumsum() - counts
        self._bounds = np.empty((len(plain), 4))
        self._bounds[plain], self._bounds[~plain] = (
            geometry.upright_bounds(rings[:, :4]),
            shapely.bounds(shapes),
        )
        self.usable: Bools = self._counts > 0
        if not (np.abs(self._points) < LARGEST_NUMBER).all():
            raise LabelError(
                f"{layer.file}: its numbers must be finite, and under {LARGEST_NUMBER:g}"
            )
        # In order of their left sides, so that a raster need only look at one strip of them.
        self._order = np.argsort(self._bounds[:, 0])
        self._lefts = self._bounds[self._order, 0]
        self._widest = np.nanmax(self._bounds[:, 2] - self._bounds[:, 0], initial=0)

    def near(self, raster: Image) -> Ints:
        """Those that may lie on it; none if the two cannot be brought together."""
        try:
            left, bottom, right, top = self._frame.bounds_round(raster)
        except ImageError:
            return np.empty(0, np.intp)
        start, end = np.searchsorted(self._lefts, [left - self._widest, right])
        rows = np.sort(self._order[start:end])
        _, low, far, high = self._bounds.take(rows, 0).T
        return rows[(far >= left) & (low <= top) & (high >= bottom)]

    def corners_on(self, raster: Image, rows: Ints) -> Floats:
        """In its pixels, and clockwise."""
        counts = self._counts[rows]
        starts = counts.cumsum() - counts
        picked = np.repeat(self._starts[rows] - starts, counts) + np.arange(counts.sum())
        points = self._frame.points_in_pixels(raster, self._points.take(picked, 0))
        return geometry.clockwise(corners_of(points, starts, counts))


def _read_file(path: Path, rasters: list[Image], reading: Reading) -> list[Objects]:
    own = None if reading.class_field else read_own_layer(path)
    layer = own or read_layer(path)
    path, fields = layer.file, {name.lower(): values for name, values in layer.fields.items()}
    features = _Features(layer)
    usable = features.usable
    classes, labels = _classes(layer, usable, reading)
    ours = own or {"image", "heading", "length_m"} <= set(
        fields
    )  # others' headings are not radians
    unknown = np.full(len(usable), np.nan)
    scores, headings = (
        _numbers(fields.get("score"), "f", unknown),
        _numbers(fields.get("heading"), "fi", unknown),
    )
    hard, owners = np.zeros(len(usable), bool), np.full(len(usable), -1)
    if "difficult" in fields:
        flags, ids = _distinct(fields["difficult"])
        hard = np.array(list(map(is_set, flags)), bool)[ids]
    numbers = {raster.name: number for number, raster in enumerate(rasters)}
    if ours:  # overlapping rasters each have their own detections
        names, ids = _distinct(fields["image"])
        owners = np.array([numbers.get(name, -1) for name in names], np.intp)[ids]
    parts, placed = [], np.zeros(len(usable), bool)
    for raster in rasters:
        rows = features.near(raster)
        rows = rows[(owners[rows] == numbers[raster.name]) | (owners[rows] < 0)]
        if not len(rows):
            continue
        corners = features.corners_on(raster, rows)
        inside = _shares_on(raster, corners, scored=np.isfinite(scores[rows]))
        if not (on := inside > 0).all():
            rows, corners, inside = rows[on], corners[on], inside[on]
        if not len(rows) or np.median(np.abs(geometry.quad_areas(corners))) < _SMALLEST_OBJECT**2:
            continue
        placed[rows] = True
        known = reading.image(str(raster.path), path, split=path.stem)
        image = replace(raster, split=known.split, label_file=path)
        cut = (inside <= WHOLE_ENOUGH) & np.isnan(scores[rows])
        columns = {
            "difficulty": np.where(cut, CUT, hard[rows]),
            "scores": scores[rows],
            "lines": rows + 1,
        }
        objects = Objects.of(corners, labels[rows], classes, [image], **columns)
        parts.append(objects.facing(headings[rows]) if ours else objects)
    if usable.any() and not parts:
        raise LabelError(
            f"{path}: its shapes lie on none of the {len(rasters)} georeferenced rasters found "
            "near it; name the raster or its folder with --images"
        )
    for row in np.flatnonzero(~placed).tolist():
        cause = "lies on no raster" if usable[row] else "is not a polygon"
        reading.report("left out", path, row + 1, f"left out: it {cause}")
    return parts


def _numbers(column: Array | None, kinds: str, otherwise: Floats) -> Floats:
    if column is None or column.dtype.kind not in kinds:
        return otherwise
    return np.where(np.isinf(column), np.nan, column)


def _shares_on(raster: Image, corners: Floats, scored: Bools) -> Floats:
    """A detection counts whole wherever its centre is on the raster, which is quick to tell."""
    left, top, right, bottom = geometry.upright_bounds(corners).T
    unsure = (left <= 0) | (top <= 0) | (right >= raster.width) | (bottom >= raster.height)
    whole, centres = np.array(raster.whole, float), corners[unsure].mean(1)
    unsure[unsure] = ~scored[unsure] | ((centres <= 0) | (centres >= whole[2:])).any(1)
    shares = np.ones(len(corners))
    if unsure.any():
        shares[unsure] = shares_inside(corners[unsure], whole[None])
    return shares


def _classes(layer: Layer, usable: Bools, reading: Reading) -> tuple[list[str], Ints]:
    """The names in order, and each feature's index."""
    path, fields = layer.file, {name.lower(): name for name in layer.fields}
    wanted = [reading.class_field.lower()] if reading.class_field else _CLASS_FIELDS
    field = next((fields[name] for name in wanted if name in fields), None)
    if field is None:
        filled = [
            name for name, values in layer.fields.items() if all(map(_as_name, values[usable]))
        ]
        filled.sort(key=lambda name: layer.fields[name].dtype != object)
        choices = ", ".join(filled[:_LISTED_FIELDS]) or "none"
        if reading.class_field:
            raise LabelError(
                f"{path}: has no field {reading.class_field!r}; filled ones: {choices}"
            )
        message = f"every shape is of class {UNNAMED!r}; --class-field can take it from: {choices}"
        if filled:
            reading.report("no class field", path, 0, message)
        return [UNNAMED], np.zeros(len(usable), np.intp)
    values, ids = _distinct(layer.fields[field])
    names = list(map(_as_name, values))
    if (empty := usable & np.array([not name for name in names], bool)[ids]).any():
        where = place(path, int(empty.argmax()) + 1)
        raise LabelError(f"{where}: its class field {field!r} is empty")
    classes = sorted(set(names) - {""})
    numbers = {name: number for number, name in enumerate(classes)}
    return classes, np.array([numbers.get(name, 0) for name in names], np.intp)[ids]


def _distinct(column: Array) -> tuple[list[Any], Ints]:
    """A field's values, and each feature's index among them."""
    if column.dtype != object:
        values, ids = np.unique(column, return_inverse=True)
        return values.tolist(), ids
    texts = column.tolist()
    if not set(map(type, texts)) <= {str, type(None)}:  # lists, from GeoJSON, cannot be keys
        texts = [None if value is None else str(value) for value in texts]
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, texts), np.intp, len(texts))


def _as_name(value: object) -> str:
    if isinstance(value, float):  # a column of whole numbers with gaps arrives as floats
        return "" if np.isnan(value) else f"{value:.15g}"
    return "" if value is None else str(value) if str(value).strip() else ""
