"""Layers of GIS files, through OGR."""

import shutil
import warnings
from pathlib import Path
from typing import NamedTuple

import shapely

from aslant.arrays import Array
from aslant.errors import LabelError, OutputError, cause_of
from aslant.files import atomic

DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON"}


class Layer(NamedTuple):
    shapes: Array
    crs: str | None
    fields: dict[str, Array]
    files: tuple[Path, ...]


def read_layer(path: Path) -> Layer:
    """The one layer of a file. Where there are several, `path` is FILE:LAYER."""
    import pyogrio

    file, _, name = str(path).rpartition(":")
    path, layer = (Path(file), name) if not path.exists() and Path(file).is_file() else (path, None)
    if not path.exists():
        raise LabelError(f"{path}: no such file")
    try:
        layers = [name for name, kind in pyogrio.list_layers(path) if kind]
        if layer is None and len(layers) > 1:
            raise LabelError(
                f"{path}: has the layers {', '.join(layers)}; name one as {path}:LAYER"
            )
        if not layers:
            raise LabelError(f"{path}: holds no shapes")
        meta, _, shapes, columns = pyogrio.raw.read(
            path, layer or layers[0], force_2d=True, datetime_as_string=True
        )
        shapes = shapely.from_wkb(shapes, on_invalid="fix")
    except (RuntimeError, shapely.errors.ShapelyError) as error:
        cause = cause_of(error).partition(";")[0]
        raise LabelError(f"{path}: cannot be read as a GIS file: {cause}") from error
    fields = dict(zip(meta["fields"], columns, strict=True))
    return Layer(shapes, meta["crs"], fields, (path,))


def write_layer(
    path: Path, name: str, wkb: Array, kind: str, crs: str | None, fields: dict[str, Array]
) -> None:
    """Writes a layer in the suffix's format. A GeoPackage keeps the other layers that it has."""
    import pyogrio

    driver = DRIVERS.get(path.suffix.lower(), "GPKG")
    with atomic(path) as draft, warnings.catch_warnings(action="ignore"):
        if driver == "GPKG" and path.is_file():
            if path.with_name(f"{path.name}-wal").exists():
                raise OutputError(f"{path}: is open in another program; close it there first")
            shutil.copyfile(path, draft)
        try:
            pyogrio.raw.write(
                draft,
                wkb,
                list(fields.values()),
                list(fields),
                layer=name,
                driver=driver,
                geometry_type=kind,
                crs=crs,
                layer_options=_layer_options(driver, fields),
                # Version 1.4 draws a warning from the GDAL in long-term releases of QGIS.
                dataset_options={"VERSION": "1.2"} if driver == "GPKG" else {},
            )
        except RuntimeError as error:
            raise OutputError(f"{path}: cannot be written: {cause_of(error)}") from error


def _layer_options(driver: str, fields: dict[str, Array]) -> dict[str, str]:
    if driver == "GeoJSON":
        return {"RFC7946": "YES"}
    return {"FID": unused_name("fid", fields), "GEOMETRY_NAME": unused_name("geom", fields)}


def unused_name(name: str, fields: dict[str, Array]) -> str:
    """`name`, lengthened until no field has it in any letter case."""
    taken = {field.casefold() for field in fields}
    while name.casefold() in taken:
        name += "_"
    return name
