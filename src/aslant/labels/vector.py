"""Layers of GIS files, through OGR."""

import codecs
import math
import re
import shutil
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import shapely

from aslant.arrays import Array, Bools
from aslant.errors import LabelError, OutputError, cause_of, warn
from aslant.labels.text import read_bytes

SHAPEFILE = "ESRI Shapefile"
_SIGNATURES = {".gpkg": b"SQLite", ".shp": b"\0\0\x27\x0a", ".geojson": b"{", ".json": b"{"}
_CRS = re.compile(rb'"crs"\s*:\s*\{[^}]*', re.IGNORECASE)


class Layer(NamedTuple):
    wkb: Array
    crs: str | None
    fields: dict[str, Array]
    file: Path

    def shapes(self, rows: Bools | slice = slice(None)) -> Array:
        with _reporting(self.file):
            return shapely.from_wkb(self.wkb[rows], on_invalid="fix")


def split_layer_name(path: Path) -> tuple[Path, str | None]:
    """FILE:LAYER as its two parts; any other path as it is."""
    file, _, name = str(path).rpartition(":")
    return (Path(file), name) if not path.exists() and Path(file).is_file() else (path, None)


def read_layer(path: Path) -> Layer:
    """The one layer of a file. Where there are several, `path` is FILE:LAYER."""
    import pyogrio

    path, layer = split_layer_name(path)
    if not path.exists():
        raise LabelError(f"{path}: no such file")
    with _reporting(path):
        if path.is_file():
            _require_own_format(path)
        # GeoJSON has one layer, and listing it would parse the whole file once more.
        lone = path.suffix.lower() in (".geojson", ".json")
        layers = [None] if lone else [name for name, kind in pyogrio.list_layers(path) if kind]
        if layer is None and len(layers) > 1:
            raise LabelError(
                f"{path}: has the layers {', '.join(map(str, layers))}; name one as {path}:LAYER"
            )
        if not layers:
            raise LabelError(f"{path}: holds no shapes")
        meta, _, shapes, columns = pyogrio.raw.read(
            path, layer or layers[0], force_2d=True, datetime_as_string=True
        )
    if shapes is None:
        raise LabelError(f"{path}: holds no shapes")
    return Layer(shapes, meta["crs"], dict(zip(meta["fields"], columns, strict=True)), path)


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    """OGR warns of each faulty feature, which it mends or leaves without a shape."""
    try:
        with warnings.catch_warnings(record=True, action="always") as noted:
            yield
    except (OSError, RuntimeError, UnicodeError, shapely.errors.ShapelyError) as error:
        cause = cause_of(error).partition(";")[0]
        raise LabelError(f"{path}: cannot be read as a GIS file: {cause}") from error
    for note in [note for note in noted if note.category is RuntimeWarning][:1]:
        warn(f"{path}: {str(note.message).partition('. ')[0][:200]}")


def _require_own_format(path: Path) -> None:
    """OGR goes by content, and some of its formats, and a CRS given as a link, open other files."""
    with path.open("rb") as file:
        start = file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
        if not start.startswith(_SIGNATURES.get(path.suffix.lower(), b"")) or b"<OGRVRT" in start:
            raise LabelError(
                f"{path}: cannot be read as a GIS file: its content is not {path.suffix}"
            )
    stated = b"".join(_CRS.findall(read_bytes(path))).lower() if start.startswith(b"{") else b""
    if b'"href"' in stated or b'"url"' in stated:
        raise LabelError(f"{path}: gives its CRS as a link, which is not followed")


def write_layer(
    target: Path,
    draft: Path,
    driver: str,
    name: str,
    wkb: Array,
    kind: str,
    crs: str | None,
    fields: dict[str, Array],
) -> None:
    """Writes the draft of `target`. A GeoPackage keeps the other layers that it has."""
    import pyogrio

    if driver == "GPKG" and target.is_file():
        if target.with_name(f"{target.name}-wal").exists():
            raise OutputError(f"{target}: is open in another program; close it there first")
        shutil.copyfile(target, draft)
    try:
        with warnings.catch_warnings(action="ignore"):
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
                # Older releases of GDAL, as in long-term QGIS, warn of later versions.
                dataset_options={"VERSION": "1.2"} if driver == "GPKG" else {},
            )
            whole = _is_whole(draft, driver, name, len(wkb))
    except RuntimeError as error:
        raise OutputError(f"{target}: cannot be written: {cause_of(error)[:200]}") from error
    if not whole:
        raise OutputError(f"{target}: cannot be written: it was cut short; is the disk full?")


def _is_whole(draft: Path, driver: str, name: str, count: int) -> bool:
    """OGR reports neither a failed write of a Shapefile's fields nor any failure on closing."""
    import pyogrio

    if driver != SHAPEFILE:
        about = pyogrio.read_info(draft, name, force_feature_count=True)
        indexed = driver != "GPKG" or about["capabilities"]["fast_spatial_filter"]
        return indexed and about["features"] == count
    for part in draft.parent.iterdir():
        with part.open("rb") as file:
            header = file.read(28).ljust(28, b"\xff")
        size: float = 1
        if part.suffix.lower() == ".dbf":
            start, record = struct.unpack_from("<HH", header, 8)
            size = start + record * count + 1 if record else math.inf  # a failure blanks these
        elif part.suffix.lower() in (".shp", ".shx"):
            size = 2 * struct.unpack_from(">I", header, 24)[0]
        if part.stat().st_size < size:
            return False
    return True


def _layer_options(driver: str, fields: dict[str, Array]) -> dict[str, str]:
    if driver == "GeoJSON":
        return {"RFC7946": "YES"}
    if driver == SHAPEFILE:
        return {"ENCODING": "UTF-8"}
    return {"FID": unused_name("fid", fields), "GEOMETRY_NAME": unused_name("geom", fields)}


def unused_name(name: str, fields: dict[str, Array]) -> str:
    """`name`, lengthened until no field has it in any letter case."""
    taken = {field.casefold() for field in fields}
    while name.casefold() in taken:
        name += "_"
    return name
