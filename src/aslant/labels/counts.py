"""A table of how many objects of each class lie in each polygon."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from aslant.errors import OutputError
from aslant.files import atomic
from aslant.labels.formats.map_output import common_crs
from aslant.labels.formats.table import text_cell
from aslant.labels.polygons import Polygons
from aslant.labels.vector import unused_name, write_layer
from aslant.objects import Objects

DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON"}


def counts_path(output: Path) -> Path:
    """Beside the output: a map layer if that is one, and else CSV."""
    suffix = output.suffix if output.suffix.lower() in DRIVERS else ".csv"
    output = output if output.name else output.absolute()
    return output.with_name(f"{output.stem}.counts{suffix}")


def write_counts(objects: Objects, area: Polygons, classes: Sequence[str], target: Path) -> None:
    """Each polygon with its own fields, its number in the file, its total, and a column a class."""
    totals = area.count(objects)
    added = {name: totals[:, objects.classes.index(name)] for name in classes}
    fields = dict(area.fields)
    for name, values in [
        ("polygon", np.arange(len(totals)) + 1),
        ("total", totals.sum(1)),
        *added.items(),
    ]:
        fields[unused_name(name, fields)] = values
    if target.suffix.lower() in DRIVERS:
        crs = area.crs or common_crs(objects.images)
        driver, shapes = DRIVERS[target.suffix.lower()], shapely.to_wkb(area.shapes)
        with atomic(target) as draft:
            write_layer(target, draft, driver, "counts", shapes, "Unknown", crs, fields)
    elif target.suffix.lower() == ".csv":
        rows = [list(fields), *zip(*(values.tolist() for values in fields.values()), strict=True)]
        with atomic(target) as draft:
            draft.write_text("".join(",".join(map(_cell, row)) + "\n" for row in rows), "utf-8")
    else:
        raise OutputError(f"{target}: counts are written as .csv, .geojson or .gpkg")


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return (
            "" if np.isnan(value) else f"{value:.15g}" if isinstance(value, float) else str(value)
        )
    return "" if value is None else text_cell(str(value))
