"""CSV: a row an object."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from aslant import geometry
from aslant.errors import LabelError
from aslant.labels.destination import Destination
from aslant.labels.documents import Document
from aslant.labels.reader import Collector, Reading
from aslant.labels.rows import Numbers, Rows, Texts
from aslant.objects import Objects

_CORNERS = [f"{axis}{corner}" for corner in range(1, 5) for axis in "xy"]
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def text_cell(text: str) -> str:
    """`text` as a CSV cell that stays text."""
    text = "'" + text if text.startswith(_FORMULA_STARTS) else text
    return '"' + text.replace('"', '""') + '"' if any(c in text for c in ',;"\t\r\n') else text


def _cell_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def write(objects: Objects, destination: Destination) -> None:
    boxes, corners = objects.boxes.T, objects.corners.reshape(-1, 8).T
    columns = [  # name, decimals, values
        ("score", 6, objects.scores),
        *zip(("cx", "cy", "w", "h", "angle"), (3, 3, 3, 3, 6), boxes, strict=True),
        ("heading", 5, objects.headings),
        *zip(_CORNERS, [3] * 8, corners, strict=True),
    ]
    columns += [("difficult", 0, objects.difficulty)] if objects.difficult.any() else []
    if any(image.georeference and image.georeference.on_earth for image in objects.images):
        lon_lat, length, width, bearing = objects.measures
        lon, lat = lon_lat.mean(1).T
        columns += [("lon", 8, geometry.wrap_angle(lon, 360)), ("lat", 8, lat)]
        columns += [("length_m", 2, length), ("width_m", 2, width), ("bearing_deg", 1, bearing)]
    rows = Rows(
        "%s,%s" + ",%s" * len(columns) + "\n",
        Texts([text_cell(image.name) for image in objects.images], objects.image_ids),
        Texts([text_cell(name) for name in objects.classes], objects.labels),
        *(Numbers(values, decimals, fixed=True, missing="") for _, decimals, values in columns),
    )
    header = f"image,class,{','.join(name for name, _, _ in columns)}\n"
    destination.write("", chain([header.encode()], rows.text(np.arange(len(objects)))))


def recognise(document: Document) -> bool:
    return {"image", "class", *_CORNERS} <= set(header_of(document))


def read(documents: Sequence[Document], reading: Reading) -> Objects:
    """Needs the columns image, class and x1 to y4, in any order; passes over unknown ones."""
    found = Collector(reading)
    for document in documents:
        images: dict[str, int] = {}
        with found.inside(document.path):
            for found.line, row in rows_of(document):
                name = _cell_text(row["image"])
                if name not in images:
                    images[name] = found.image(name)
                *corners, score = (
                    row.get(key, "").replace(",", ".") for key in (*_CORNERS, "score")
                )
                points = list(zip(corners[::2], corners[1::2], strict=True))
                flags = row.get("difficult"), bool(row.get("heading"))
                found.add(images[name], _cell_text(row["class"]), points, *flags, score or None)
    return found.finish()


def header_of(document: Document) -> list[str]:
    line = document.content[:65536].decode("utf-8-sig", "replace").lstrip().partition("\n")[0]
    return [name.strip(' "\r').lower() for name in line.split(max(",;\t", key=line.count))]


def rows_of(document: Document) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty: its line, and its cells by lower-case column name."""
    text = document.text
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))  # cells of JSON
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    header: list[str] = []
    try:
        for row in reader:
            if not any(cells := [cell.strip() for cell in row]):
                continue
            if not header:
                header = [name.lower() for name in cells]
            elif any(cells[len(header) :]):
                raise csv.Error(f"has {len(cells)} cells where the first line has {len(header)}")
            else:
                yield reader.line_num, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise LabelError(f"{document.path}, line {reader.line_num}: {error}") from error
