"""Labels drawn in a GIS, in any CRS, laid over the rasters that they cover."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from aslant import geometry
from aslant.arrays import Bools, Floats, Ints
from aslant.errors import LabelError
from aslant.imagery import Image
from aslant.imagery.headers import describe_all
from aslant.labels.documents import Document
from aslant.labels.polygons import POLYGONAL, Polygons
from aslant.labels.problems import place
from aslant.labels.reader import UNNAMED, Reading, is_set
from aslant.labels.vector import Layer, read_layer
from aslant.objects import CUT, WHOLE_ENOUGH, Objects, shares_inside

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


def _read_file(path: Path, rasters: list[Image], reading: Reading) -> list[Objects]:
    layer = read_layer(path)
    path, fields = layer.files[0], {name.lower(): values for name, values in layer.fields.items()}
    usable = np.isin(shapely.get_type_id(layer.shapes), POLYGONAL) & ~shapely.is_empty(layer.shapes)
    classes, labels = np.unique(_class_names(layer, usable, reading), return_inverse=True)
    polygons = Polygons(str(path), np.where(usable, layer.shapes, np.array(None)), layer.crs)
    ours = {"image", "heading", "length_m"} <= set(fields)  # others' headings are in other units
    unknown = np.full(len(usable), np.nan)
    scores = fields.get("score", unknown)
    scores = scores if scores.dtype.kind == "f" else unknown
    hard = np.zeros(len(usable), bool)
    if "difficult" in fields:
        hard[:] = [is_set(flag) for flag in fields["difficult"]]
    names = {raster.name for raster in rasters}
    parts, placed = [], np.zeros(len(usable), bool)
    for raster in rasters:
        rows = polygons.near(raster)
        if ours:  # overlapping rasters each have their own detections
            rows = rows[
                np.array([n == raster.name or n not in names for n in fields["image"][rows]], bool)
            ]
        points, owners = shapely.get_coordinates(polygons.shapes[rows], return_index=True)
        corners = _quads(polygons.points_in_pixels(raster, points), owners, len(rows))
        inside = _shares_on(raster, corners, scored=np.isfinite(scores[rows]))
        rows, corners, inside = rows[inside > 0], corners[inside > 0], inside[inside > 0]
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
        objects = Objects.of(corners, labels[rows], classes.tolist(), [image], **columns)
        parts.append(objects.facing(fields["heading"][rows].astype(float)) if ours else objects)
    if usable.any() and not parts:
        raise LabelError(
            f"{path}: its shapes lie on none of the {len(rasters)} georeferenced rasters found "
            "near it; name the raster or its folder with --images"
        )
    for row in np.flatnonzero(~placed).tolist():
        cause = "lies on no raster" if usable[row] else "is not a polygon"
        reading.report("left out", path, row + 1, f"left out: it {cause}")
    return parts


def _shares_on(raster: Image, corners: Floats, scored: Bools) -> Floats:
    """A detection counts whole wherever its centre is on the raster, which is quick to tell."""
    whole, centres = np.array(raster.whole, float), corners.mean(1)
    unsure = ~scored | ((centres <= 0) | (centres >= whole[2:])).any(1)
    shares = np.ones(len(corners))
    if unsure.any():
        shares[unsure] = shares_inside(corners[unsure], whole[None])
    return shares


def _class_names(layer: Layer, usable: Bools, reading: Reading) -> list[str]:
    path, fields = layer.files[0], {name.lower(): name for name in layer.fields}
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
        return [UNNAMED] * len(usable)
    names = list(map(_as_name, layer.fields[field]))
    for row in np.flatnonzero(usable).tolist():
        if not names[row]:
            raise LabelError(f"{place(path, row + 1)}: its class field {field!r} is empty")
    known = max(names, default="")  # so that shapes which are left out add no class
    return [name or known for name in names]


def _as_name(value: object) -> str:
    if isinstance(value, float):  # a column of whole numbers with gaps arrives as floats
        return "" if np.isnan(value) else f"{value:.15g}"
    return "" if value is None else str(value) if str(value).strip() else ""


def _quads(points: Floats, owners: Ints, count: int) -> Floats:
    """Four-sided outlines as drawn, made clockwise; the smallest rectangle round any other."""
    starts: Ints = np.searchsorted(owners, np.arange(count + 1))
    four = np.diff(starts) == 5
    corners = np.empty((count, 4, 2))
    corners[four] = points[starts[:-1][four, None] + np.arange(4)]
    for row in np.flatnonzero(~four):
        corners[row] = geometry.to_corners(
            geometry.from_corners(points[None, starts[row] : starts[row + 1]])
        )
    return geometry.clockwise(geometry.untangle(corners))
