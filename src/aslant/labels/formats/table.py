"""CSV: a row an object."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter

import numpy as np

from aslant import geometry
from aslant.errors import LabelError
from aslant.labels.collector import Collector, is_set
from aslant.labels.csv_rows import header_of, table_of
from aslant.labels.destination import Destination
from aslant.labels.documents import Document
from aslant.labels.reader import Reading
from aslant.labels.rows import Numbers, Rows, Texts
from aslant.objects import Objects

_CORNERS = [f"{axis}{corner}" for corner in range(1, 5) for axis in "xy"]
_NEEDED = ("image", "class", *_CORNERS)
_OPTIONAL = ("score", "difficult", "heading")
_TOTALS = ("total", "totals", "total:", "grand total", "sum")
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def text_cell(text: str) -> str:
    """`text` as a CSV cell that stays text."""
    text = "'" + text if text.startswith(_FORMULA_STARTS) else text
    return '"' + text.replace('"', '""') + '"' if any(c in text for c in ',;"\t\r\n') else text


@lru_cache(4096)
def _cell_text(cell: str) -> str:
    cell = cell.strip()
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
    return header_of(document, _NEEDED) is not None


def read(documents: Sequence[Document], reading: Reading) -> Objects:
    """Takes its columns in any order, and passes over unknown ones."""
    found = Collector(reading)
    for document in documents:
        names, rows = table_of(document, _NEEDED)
        if twice := [name for name in (*_NEEDED, *_OPTIONAL) if names.count(name) > 1]:
            raise LabelError(f"{document.path}: has two columns called {twice[0]}")
        corners_in = itemgetter(*map(names.index, _CORNERS))
        wanted = "image", "class", *_OPTIONAL
        others_in = itemgetter(*(names.index(name) if name in names else -1 for name in wanted))
        images: dict[str, int] = {}
        with found.inside(document.path):
            for found.line, row in rows:
                row.append("")  # stands for the columns that are not there
                image, name, score, difficult, heading = others_in(row)
                if (image := _cell_text(image)) not in images:
                    if not image:
                        raise ValueError("its image is empty")
                    if image.lower() in _TOTALS and not reading.finder.find(image, document.path):
                        found.skip("a row of totals")
                        continue
                    images[image] = found.image(image)
                corners = [cell.replace(",", ".") for cell in corners_in(row)]
                flags = is_set(difficult), bool(heading.strip())
                score = score.replace(",", ".").strip() or None
                found.add(images[image], _cell_text(name), corners, *flags, score)
    return found.finish()
