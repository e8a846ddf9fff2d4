"""LabelMe and X-AnyLabeling JSON: a file an image, with points in pixels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from aslant.files import as_file_name
from aslant.labels.collector import Box, Collector, Outline, is_set, through, upright
from aslant.labels.destination import Destination
from aslant.labels.documents import Document
from aslant.labels.reader import Reading
from aslant.labels.rows import Numbers, Rows, json_flags, json_list, json_object, json_texts
from aslant.labels.tool_shapes import ToolShapes
from aslant.objects import Objects

_OUTLINES = ("polygon", "rectangle", "rotation", "oriented_rectangle", "quadrilateral")


def recognise(document: Document) -> bool:
    return isinstance(document.json, dict) and "shapes" in document.json


def read(documents: Sequence[Document], reading: Reading) -> Objects:
    found = Collector(reading)
    for document in documents:
        content = document.json
        with found.inside(document.path):
            reference = document.path.stem  # `imagePath` goes stale when files are renamed
            if not reading.finder.find(reference, document.path):
                reference = content.get("imagePath") or reference
            image = found.image(reference, (content.get("imageWidth"), content.get("imageHeight")))
            for found.line, shape in enumerate(content["shapes"], 1):
                _add(found, image, shape)
    return found.finish()


def _add(found: Collector, image: int, shape: dict[str, Any]) -> None:
    kind, points = (shape.get("shape_type") or "polygon").strip().lower(), shape["points"]
    outline: Outline
    if kind == "circle":
        side = 2 * math.dist(*points)
        outline = Box((points[0][0], points[0][1], side, side, 0))
    elif kind == "rectangle" and len(points) == 2:
        outline = upright(*through(points))
    elif kind in _OUTLINES:
        outline = through(points)
    else:
        found.skip(f"a {kind} is neither a box nor a polygon")
        return
    flags = shape.get("flags") or {}
    difficult = is_set(shape.get("difficult")) or is_set(flags.get("difficult"))
    found.add(
        image, shape["label"], outline, difficult, is_set(flags.get("front")), shape.get("score")
    )


def write(objects: Objects, destination: Destination) -> None:
    shapes = ToolShapes.of(objects)
    records = Rows(
        ',{"label":%s,"score":%s,"points":[[%s,%s],[%s,%s],[%s,%s],[%s,%s]],"group_id":null,'
        '"description":"","difficult":%s,"shape_type":%s,"flags":%s,"attributes":{}%s}',
        json_texts(objects.classes, objects.labels),
        Numbers(objects.scores, 6, fixed=True),
        Numbers(shapes.points.reshape(-1, 8), 4, fixed=True),
        json_flags(objects.difficult),
        json_texts(["polygon", "rotation"], shapes.is_box),
        json_texts([{}, {"front": True}], np.isfinite(objects.headings)),
        Rows(',"direction":%s', Numbers(shapes.boxes[:, 4], 8, fixed=True), where=shapes.is_box),
    )
    for image, text in records.by_image(objects):
        about: dict[str, Any] = {
            "version": "2.4.0",
            "flags": {},
            "imagePath": destination.path_to(image, image.split),
            "imageData": None,
            "imageHeight": image.height,
            "imageWidth": image.width,
        }
        parts = json_object(about, "shapes", json_list([text]))
        destination.write(f"./{image.split}/{as_file_name(image.name)}.json", parts)
