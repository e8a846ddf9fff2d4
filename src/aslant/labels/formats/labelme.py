"""LabelMe and X-AnyLabeling JSON: a file an image, with points in pixels."""

import json
import math
from collections.abc import Sequence
from typing import Any

from aslant.files import as_file_name
from aslant.labels.destination import Destination, Shape, shapes_by_image
from aslant.labels.documents import Document
from aslant.labels.reader import Collector, Reading, is_set, rectangle, upright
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
    if kind == "circle":
        side = 2 * math.dist(*points)
        points = rectangle(points[0][0], points[0][1], side, side)
    elif kind == "rectangle" and len(points) == 2:
        points = upright(*points[0], *points[1])
    elif kind not in _OUTLINES:
        found.skip(f"a {kind} is neither a box nor a polygon")
        return
    flags = shape.get("flags") or {}
    difficult = is_set(shape.get("difficult")) or is_set(flags.get("difficult"))
    found.add(
        image, shape["label"], points, difficult, is_set(flags.get("front")), shape.get("score")
    )


def write(objects: Objects, destination: Destination) -> None:
    for image, shapes in shapes_by_image(objects):
        content: dict[str, Any] = {
            "version": "2.4.0",
            "flags": {},
            "shapes": list(map(_record, shapes)),
            "imagePath": destination.path_to(image, image.split),
            "imageData": None,
            "imageHeight": image.height,
            "imageWidth": image.width,
        }
        destination.write(f"./{image.split}/{as_file_name(image.name)}.json", json.dumps(content))


def _record(shape: Shape) -> dict[str, Any]:
    return {
        "label": shape.name,
        "score": shape.score,
        "points": shape.points,
        "group_id": None,
        "description": "",
        "difficult": shape.difficult,
        "shape_type": "rotation" if shape.box else "polygon",
        "flags": {"front": True} if shape.front else {},
        "attributes": {},
        **({"direction": shape.box[4]} if shape.box else {}),
    }
