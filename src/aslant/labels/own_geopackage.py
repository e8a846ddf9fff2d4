"""Reading back a GeoPackage of our own detections, which the viewer waits for.

SQLite takes half of OGR's time, and spares importing pyogrio, which imports pandas if it can.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np

from aslant.labels.vector import Layer

LAYER = "detections"
_TEXTS, _NUMBERS = ("image", "class"), ("score", "heading", "difficult")
_ABOUT = """
    SELECT table_name, column_name, upper(organization), organization_coordsys_id
    FROM gpkg_geometry_columns LEFT JOIN gpkg_spatial_ref_sys USING (srs_id)
"""
# A header whose flags say that bounds in x and y follow, which makes 40 bytes before the WKB.
_WKB = "CASE WHEN substr(geom, 1, 4) = x'47500003' THEN substr(geom, 41) END"


def read_own_layer(path: Path) -> Layer | None:
    """The fields that labels need. None unless the file is laid out as we write it."""
    if path.suffix.lower() != ".gpkg" or not path.is_file():
        return None
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as file:
            return _layer(file, path)
    except (sqlite3.Error, TypeError, ValueError):  # OGR will say what is wrong
        return None


def _layer(file: sqlite3.Connection, path: Path) -> Layer | None:
    if file.execute("SELECT 1 FROM sqlite_master WHERE type = 'view'").fetchone():
        return None  # one could run for ever
    [(*layout, code)] = file.execute(_ABOUT)
    kinds = {name: kind for _, name, kind, *_ in file.execute(f"PRAGMA table_info({LAYER})")}
    ours = dict.fromkeys(_TEXTS, "TEXT") | dict.fromkeys(("score", "heading", "length_m"), "REAL")
    if layout != [LAYER, "geom", "EPSG"] or not ours.items() <= kinds.items():
        return None
    names = [name for name in (*_TEXTS, *_NUMBERS) if name in kinds]
    rows = file.execute(f"SELECT {_WKB}, {', '.join(names)} FROM {LAYER} ORDER BY rowid")
    wkb, *columns = np.array(rows.fetchall(), object).reshape(-1, 1 + len(names)).T
    if not all(wkb):
        return None
    fields = {n: c if n in _TEXTS else c.astype(float) for n, c in zip(names, columns, strict=True)}
    return Layer(wkb, f"EPSG:{code}", fields, path)
