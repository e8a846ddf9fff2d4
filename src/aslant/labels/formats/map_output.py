"""Objects as map layers: GeoJSON (RFC 7946), GeoPackage and Shapefile."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import shapely
from shapely.affinity import translate

from aslant import geometry
from aslant.arrays import Array, Floats
from aslant.errors import OutputError, warn
from aslant.imagery import Image
from aslant.imagery.georeference import LON_LAT, same_crs
from aslant.labels.destination import Destination
from aslant.labels.own_geopackage import LAYER
from aslant.labels.rows import Numbers, Rows, Texts, json_list, json_object, json_texts
from aslant.labels.vector import SHAPEFILE, write_layer
from aslant.labels.wkb import as_wkb
from aslant.objects import Objects

_PIXEL_FORMATS = "csv, dota, task1 or task2"


def require_lon_lat(images: Sequence[Image]) -> None:
    for image in images:
        place = image.georeference
        if place is None or not place.on_earth:
            fitting = f"gpkg, {_PIXEL_FORMATS}" if place else _PIXEL_FORMATS
            raise OutputError(
                f"{image}: has no CRS that gives longitude and latitude, which GeoJSON needs; "
                f"write {fitting} instead"
            )


def common_crs(images: Sequence[Image]) -> str | None:
    """The images' CRS, or longitude and latitude if they differ."""
    systems = []
    for image in images:
        if image.georeference is None:
            raise OutputError(
                f"{image}: is not georeferenced, which a map layer needs; "
                f"write {_PIXEL_FORMATS} instead"
            )
        systems.append(image.georeference.crs)
    if all(same_crs(crs, systems[0]) for crs in set(systems)):
        return systems[0] if systems else LON_LAT
    require_lon_lat(images)
    return LON_LAT


def numeric_fields(objects: Objects) -> dict[str, tuple[int, Floats]]:
    """Each numeric field's decimals and values."""
    _, length, width, bearing = objects.measures
    difficulty = (
        {"difficult": (0, objects.difficulty.astype(float))} if objects.difficult.any() else {}
    )
    return {
        **difficulty,
        "score": (4, objects.scores),
        "heading": (4, objects.headings),
        "length_m": (2, length),
        "width_m": (2, width),
        "bearing_deg": (1, bearing),
    }


def _rings(corners: Floats, clockwise: bool = False) -> Floats:
    """(N, 5, 2) closed rings that start with the first edge; anticlockwise on the map."""
    flip = np.array([1, -1 if clockwise else 1])  # on the map y points up, which reverses the sense
    return (geometry.clockwise(corners * flip) * flip)[:, [0, 1, 2, 3, 0]]


def geojson_parts(objects: Objects) -> Iterator[bytes]:
    """A FeatureCollection."""
    require_lon_lat(objects.images)
    rings, attributes = _rings(objects.measures.lon_lat), numeric_fields(objects)
    reach = np.abs(rings[..., 0]).max(1)
    crossing, lost = reach > 180, np.isnan(reach)
    polygon = '{"type":"Polygon","coordinates":[[' + ",".join(["[%s,%s]"] * 5) + "]]}"
    features = Rows(
        ',\n{"type":"Feature","properties":{"image":%s,"class":%s'
        + "".join(f',"{name}":%s' for name in attributes)
        + '},"geometry":%s%s}',
        json_texts([image.name for image in objects.images], objects.image_ids),
        json_texts(objects.classes, objects.labels),
        *(Numbers(values, decimals, fixed=True) for decimals, values in attributes.values()),
        Rows(polygon, Numbers(rings.reshape(-1, 10), 9, fixed=True), where=~crossing & ~lost),
        Texts(
            ["", "null", *map(_cut_at_antimeridian, rings[crossing])],
            (crossing.cumsum() + 1) * crossing + lost,
        ),
    )
    listed = json_list(features.text(np.arange(len(objects))))
    return json_object({"type": "FeatureCollection"}, "features", listed)


def _cut_at_antimeridian(ring: Floats) -> str:
    world, whole = shapely.box(-180, -90, 180, 90), shapely.make_valid(shapely.Polygon(ring))
    parts = shapely.get_parts([translate(whole, shift) & world for shift in (-360, 0, 360)])
    return shapely.to_geojson(
        shapely.orient_polygons(shapely.multipolygons(parts[shapely.area(parts) > 0]))
    )


def write_geojson(objects: Objects, destination: Destination) -> None:
    destination.write("", geojson_parts(objects))


def map_layer(
    objects: Objects, target: Path, clockwise: bool = False
) -> tuple[str | None, Floats, dict[str, Array]]:
    """The CRS, the (N, 5, 2) rings in it, and the fields."""
    crs = common_crs(objects.images)
    if any(
        image.georeference and not same_crs(image.georeference.crs, crs) for image in objects.images
    ):
        warn(f"{target}: the images differ in CRS, so it is in longitude and latitude")
    corners = objects.measures.lon_lat if crs == LON_LAT else objects.map_corners()
    fields = {
        "image": _texts([image.name for image in objects.images])[objects.image_ids],
        "class": _texts(objects.classes)[objects.labels],
        **{
            name: values.round(decimals)
            for name, (decimals, values) in numeric_fields(objects).items()
        },
    }
    return crs, _rings(corners, clockwise), fields


def _texts(names: Sequence[str]) -> Array:
    """A file's name need not be valid Unicode, but a field must be."""
    return np.array([name.encode(errors="replace").decode() for name in names], object)


def write_through_ogr(objects: Objects, destination: Destination, driver: str) -> None:
    target, clockwise = destination.target, driver == SHAPEFILE  # or OGR would reverse the rings
    crs, rings, fields = map_layer(objects, target, clockwise)
    write_layer(target, destination.draft, driver, LAYER, as_wkb(rings), "Polygon", crs, fields)
