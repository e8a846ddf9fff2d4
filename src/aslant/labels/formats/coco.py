"""COCO JSON: polygons, upright boxes, CVAT's rotation attribute, five-number boxes, keypoints."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aslant import geometry
from aslant.labels.collector import Box, Collector, Outline, is_set, upright
from aslant.labels.destination import Destination
from aslant.labels.documents import Document
from aslant.labels.reader import Reading
from aslant.labels.rows import Numbers, Rows, json_flags, json_list, json_object
from aslant.objects import Objects

# What the five numbers of a box mean. Each starts with the centre.
DIALECTS: dict[str, Callable[..., Box]] = {
    "coco-radians": lambda x, y, w, h, angle: Box((x, y, w, h, angle)),
    "coco-degrees": lambda x, y, w, h, angle: Box((x, y, w, h, math.radians(angle))),
    "coco-detectron2": lambda x, y, w, h, angle: Box((x, y, w, h, -math.radians(angle))),
    "coco-mvtec": lambda row, column, w, h, angle: Box((column, row, w, h, -angle)),
}
_DETECTRON2_ROTATED = 4, "4"  # its BoxMode.XYWHA_ABS
_FRONT_POINTS = ("bow", "front", "head", "nose")  # keypoints that show which way an object faces


def recognise(document: Document) -> bool:
    return isinstance(document.json, dict) and {"images", "categories"} <= document.json.keys()


def read(documents: Sequence[Document], reading: Reading, dialect: str | None = None) -> Objects:
    found = Collector(reading)
    for document in documents:
        content = document.json
        with found.inside(document.path):
            categories = {category["id"]: category for category in content["categories"]}
            for category in categories.values():
                found.label(category["name"])
            images = {
                image["id"]: found.image(
                    image["file_name"],
                    (image.get("width"), image.get("height")),
                    image.get("split") or document.path.stem,
                )
                for image in content["images"]
            }
            five = dialect or _evident_dialect(content)
            for found.line, record in enumerate(content.get("annotations", ()), 1):
                image, category = (
                    images.get(record["image_id"]),
                    categories.get(record["category_id"]),
                )
                if image is None or category is None:
                    raise ValueError("its image_id or category_id is not listed")
                _add(found, image, category, record, five)
    return found.finish()


def _evident_dialect(content: dict[str, Any]) -> str | None:
    """Position shows whether rows come first, but nothing in a number shows which way it turns."""
    records = [r for r in content.get("annotations", ()) if len(r.get("bbox") or ()) == 5]
    if any(record.get("bbox_mode") in _DETECTRON2_ROTATED for record in records):
        return "coco-detectron2"
    sizes = {
        image["id"]: (image.get("width") or 0, image.get("height") or 0)
        for image in content["images"]
    }
    centres = np.array([record["bbox"][:2] for record in records], float).reshape(-1, 2)
    limits = np.array([sizes.get(record["image_id"], (0, 0)) for record in records], float).reshape(
        -1, 2
    )
    rows_first = (centres[:, ::-1] <= limits).all() and (centres > limits).any(1).sum() >= 3
    return (
        "coco-mvtec"
        if rows_first or "mvtec" in json.dumps(content.get("info", "")).lower()
        else None
    )


def _add(found: Collector, image: int, category: Any, record: Any, dialect: str | None) -> None:
    extras = record.get("attributes")
    extras = extras if isinstance(extras, dict) else {}
    outline = _outline(record, float(extras.get("rotation") or 0), dialect)
    if outline is None:
        found.skip("it has neither a box nor a polygon")
        return
    front: Outline | bool = False
    keypoints: list[Any] = []
    if triples := record.get("keypoints"):
        triples = _joined(triples)
        for x, y, visible in zip(triples[::3], triples[1::3], triples[2::3], strict=True):
            keypoints += (x, y) if float(visible or 0) > 0 else (math.nan, math.nan)
        for at, name in zip(
            range(0, len(keypoints), 2), category.get("keypoints") or (), strict=False
        ):
            if not front and name.strip().lower() in _FRONT_POINTS:
                front = keypoints[at : at + 2]
    flags = (
        record.get("iscrowd"),
        record.get("ignore"),
        record.get("difficult"),
        extras.get("difficult"),
    )
    difficult = any(flags) and any(map(is_set, flags))
    front = is_set(extras.get("front")) or front
    found.add(image, category["name"], outline, difficult, front, record.get("score"), keypoints)


def _outline(record: Any, degrees: float, dialect: str | None) -> Outline | None:
    parts, box = record.get("segmentation"), record.get("bbox") or []
    if not isinstance(box, list):
        raise ValueError("its bbox is not a list")
    if isinstance(parts, list) and not (degrees and len(box) == 4) and (flat := _joined(parts)):
        return flat
    if len(box) == 4:
        left, top, width, height = map(float, box)
        return upright(left, top, left + width, top + height, degrees)
    if len(box) == 5 and not dialect:
        raise ValueError(f"five-number boxes differ by tool; give --format {', '.join(DIALECTS)}")
    return DIALECTS[dialect](*box) if dialect and len(box) == 5 else box if len(box) == 8 else None


def _joined(parts: list[Any]) -> list[Any]:
    """Numbers, or lists of them, as one list."""
    if len(parts) == 1 and isinstance(parts[0], list):
        return parts[0]
    return [number for part in parts for number in (part if isinstance(part, list) else [part])]


def write(objects: Objects, destination: Destination) -> None:
    """A file a split. The polygon holds the corners, and `bbox` is the upright box round them."""
    categories = [{"id": n, "name": name} for n, name in enumerate(objects.classes, 1)]
    if count := objects.keypoints.shape[1]:
        categories = [c | {"keypoints": [str(n + 1) for n in range(count)]} for c in categories]
    subsets: dict[str, list[dict[str, Any]]] = {}
    for number, image in enumerate(objects.images, 1):
        subset = "default" if destination.single else image.split or "default"
        name = destination.place(image, f"images/{subset}")
        entry = {"id": number, "file_name": name, "width": image.width, "height": image.height}
        subsets.setdefault(subset, []).append(
            entry | ({"split": image.split} if image.split else {})
        )
    records, order = _records(objects), np.argsort(objects.image_ids, kind="stable")
    for subset, images in subsets.items():
        rows = order[np.isin(objects.image_ids[order] + 1, [image["id"] for image in images])]
        about = {"images": images, "categories": categories}
        parts = json_object(about, "annotations", json_list(records.text(rows)))
        destination.write(f"annotations/instances_{subset}.json", parts)


def _records(objects: Objects) -> Rows:
    bounds, count = geometry.upright_bounds(objects.corners), objects.keypoints.shape[1]
    visible = 2 * np.isfinite(objects.keypoints[..., :1])
    triples = np.concatenate([np.nan_to_num(objects.keypoints), visible], 2)
    keypoints = f',"keypoints":[{",".join(["%s"] * 3 * count)}]' if count else ""
    return Rows(
        ',{"id":%s,"image_id":%s,"category_id":%s,"segmentation":[[%s,%s,%s,%s,%s,%s,%s,%s]],'
        '"bbox":[%s,%s,%s,%s],"area":%s,"iscrowd":0,"attributes":{"difficult":%s,"front":%s}%s'
        + keypoints
        + "}",
        Numbers(np.c_[np.arange(len(objects)), objects.image_ids, objects.labels] + 1),
        Numbers(objects.corners.reshape(-1, 8), 4),
        Numbers(np.c_[bounds[:, :2], bounds[:, 2:] - bounds[:, :2]], 4),
        Numbers(np.abs(geometry.quad_areas(objects.corners)), 4),
        json_flags(objects.difficult),
        json_flags(np.isfinite(objects.headings)),
        Rows(',"score":%s', Numbers(objects.scores, 6), where=np.isfinite(objects.scores)),
        Numbers(triples.reshape(len(objects), 3 * count), 4),
    )
