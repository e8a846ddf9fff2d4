"""CSV: a row an object."""

import csv
import io
import math
from pathlib import Path

import numpy as np

from aslant import geometry
from aslant.errors import LabelError
from aslant.files import atomic
from aslant.imagery import Image
from aslant.labels.text import format_rows, read_text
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


def write_csv(objects: Objects, target: Path) -> None:
    boxes, corners = objects.boxes.T, objects.corners.reshape(-1, 8).T
    columns = [  # name, decimals, values
        ("score", 6, objects.scores),
        *zip(("cx", "cy", "w", "h", "angle"), (2, 2, 2, 2, 5), boxes, strict=True),
        ("heading", 5, objects.headings),
        *zip(_CORNERS, [2] * 8, corners, strict=True),
    ]
    if any(image.georeference and image.georeference.on_earth for image in objects.images):
        lon_lat, length, width, bearing = objects.measures
        lon, lat = lon_lat.mean(1).T
        columns += [("lon", 8, geometry.wrap_angle(lon, 360)), ("lat", 8, lat)]
        columns += [("length_m", 2, length), ("width_m", 2, width), ("bearing_deg", 1, bearing)]
    names, decimals, values = zip(*columns, strict=True)
    numbers = format_rows(",".join(f"%.{count}f" for count in decimals), np.stack(values, 1))
    images = [text_cell(image.name) for image in objects.images]
    classes = [text_cell(name) for name in objects.classes]
    rows = zip(objects.image_ids.tolist(), objects.labels.tolist(), numbers, strict=True)
    with atomic(target) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.write(f"image,class,{','.join(names)}\n")
        file.writelines(f"{images[image]},{classes[label]},{row}\n" for image, label, row in rows)


def read_csv(path: Path) -> Objects:
    """Needs the columns image, class, score and x1 to y4, in any order; others are passed over."""
    needed = ["image", "class", "score", *_CORNERS]
    text = read_text(path).lstrip()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    images: dict[str, int] = {}
    classes: dict[str, int] = {}
    image_ids, labels, values, directed = [], [], [], []
    try:
        header = [name.strip().lower() for name in next(reader, [])]
        if missing := [name for name in needed if name not in header]:
            raise LabelError(f"{path}: its first line names no column {', '.join(missing)}")
        places = [header.index(name) for name in needed]
        heading = header.index("heading") if "heading" in header else places[-1]
        for row in reader:
            if not any(row := [cell.strip() for cell in row]):
                continue
            if len(row) <= max(*places, heading) or any(row[len(header) :]):
                raise csv.Error(f"has {len(row)} cells where the first line has {len(header)}")
            image, name, *numbers = (row[place] for place in places)
            image_ids.append(images.setdefault(_cell_text(image), len(images)))
            labels.append(classes.setdefault(_cell_text(name), len(classes)))
            values.append([float(n if delimiter == "," else n.replace(",", ".")) for n in numbers])
            if not math.isfinite(sum(values[-1])):
                raise ValueError("a score or corner is not a finite number")
            directed.append(bool(row[heading]))
    except (csv.Error, ValueError) as error:
        raise LabelError(f"{path}, line {reader.line_num}: {error}") from error
    table = np.array(values).reshape(-1, 9)
    corners = geometry.untangle(table[:, 1:].reshape(-1, 4, 2))
    headings = np.where(directed, geometry.heading_of(corners), np.nan)
    columns = {"scores": table[:, 0], "headings": headings, "image_ids": image_ids}
    return Objects.of(corners, labels, list(classes), [Image(name) for name in images], **columns)
