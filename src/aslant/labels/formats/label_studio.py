"""Label Studio's JSON, JSON-MIN and CSV exports.

Positions are percentages of the image. A rectangle turns clockwise, in degrees, about its first
corner, and only after its percentages have become pixels.
"""

import cmath
import json
import math
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from aslant.imagery import IMAGE_SUFFIXES
from aslant.labels.collector import Box, Collector, Outline, is_set, through
from aslant.labels.csv_rows import header_of, table_of
from aslant.labels.destination import Destination
from aslant.labels.documents import Document
from aslant.labels.reader import UNNAMED, Reading
from aslant.labels.rows import Numbers, Rows, json_list, json_object, json_texts
from aslant.labels.tool_shapes import ToolShapes
from aslant.objects import Objects

_LOCAL_FILES = "/data/local-files/?d="
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels", "choices")
_CSV_COLUMNS = ("annotation_id",)
Region = dict[str, Any]  # a result's value together with its image size and notes


def recognise(document: Document) -> bool:
    if document.suffix == ".csv":
        return header_of(document, _CSV_COLUMNS) is not None
    first = document.json[0] if isinstance(document.json, list) and document.json else document.json
    keys = first.keys() if isinstance(first, dict) else set()
    return "annotation_id" in keys or (
        "data" in keys and bool({"annotations", "completions", "predictions"} & keys)
    )


def read(documents: Sequence[Document], reading: Reading) -> Objects:
    found = Collector(reading)
    for document in documents:
        with found.inside(document.path):
            if document.suffix == ".csv":
                names, lines = table_of(document, _CSV_COLUMNS)
                rows = []
                for found.line, cells in lines:
                    rows.append((found.line, dict(zip(names, map(_parsed, cells), strict=True))))
            else:
                rows = list(
                    enumerate(
                        document.json if isinstance(document.json, list) else [document.json], 1
                    )
                )
            # A flat export has a row an annotation, so a task may come more than once.
            tasks: dict[Any, tuple[int, Any]] = {}
            for found.line, task in sorted(rows, key=lambda row: str(row[1].get("updated_at"))):
                key = task.get("id", found.line)
                if key in tasks:
                    found.skip("the older of two annotations of one task")
                tasks[key] = found.line, task
            for found.line, task in sorted(tasks.values(), key=lambda row: row[0]):
                _add_task(found, task, document)
    return found.finish()


def _parsed(cell: str) -> Any:
    cell = cell.strip()
    return json.loads(cell) if cell.startswith(("[{", "[]")) else cell


def _add_task(found: Collector, task: dict[str, Any], document: Document) -> None:
    data = task["data"] if isinstance(task.get("data"), dict) else task
    regions = _flat_regions(task) if data is task else _regions(found, task)
    if regions is None:
        found.skip("a task that was cancelled or never annotated")
        return
    texts = [value for value in data.values() if isinstance(value, str)]
    urls = (url for url in texts if url.lower().endswith(tuple(IMAGE_SUFFIXES)))
    url = data.get("image") or next(urls, None) or data["image"]
    reference = unquote(url.partition("?d=")[2] or url.partition("?")[0])
    size = [
        next((r[f"original_{side}"] for r in regions), data.get(side))
        for side in ("width", "height")
    ]
    image = found.image(reference, size, data.get("split") or document.path.stem)
    for region in regions:
        if (outline := _outline(region)) is None:
            found.skip("a region that is neither a box nor a polygon")
            continue
        first, *others = _classes(region)
        for name in others:
            found.skip(f"the second class {name!r} of one region")
        meta = region.get("meta")
        notes = " ".join(meta.get("text") or ()).split() if meta else []
        found.add(
            image, first, outline, "difficult" in notes, "front" in notes, region.get("score")
        )


def _classes(region: Region) -> list[Any]:
    for key in _LABEL_KEYS:
        if names := region.get(key):
            return names if isinstance(names, list) else [names]
    return [UNNAMED]


def _regions(found: Collector, task: dict[str, Any]) -> list[Region] | None:
    given = (
        task.get("predictions")
        if found.reading.predictions
        else task.get("annotations") or task.get("completions")
    )
    done = [annotation for annotation in given or () if not annotation.get("was_cancelled")]
    if not done:
        return None
    *others, chosen = sorted(
        done, key=lambda a: (bool(a.get("ground_truth")), str(a.get("updated_at")))
    )
    for _ in others:
        found.skip("another annotation of one task; the ground truth, or else the latest, is used")
    regions: dict[Any, Region] = {}
    for number, result in enumerate(chosen["result"]):
        if "original_width" in result:  # a shape and its class may be two results with one id
            key, region = result.get("id", number), result | result["value"]
            regions[key] = regions[key] | region if key in regions else region
    return list(regions.values())


def _flat_regions(task: dict[str, Any]) -> list[Region] | None:
    if not task.get("annotation_id") or is_set(task.get("was_cancelled")):
        return None
    regions: dict[str, Region] = {}
    for column in task.values():
        seen: dict[str, int] = {}
        for region in column if isinstance(column, list) else ():
            if isinstance(region, dict) and "original_width" in region:
                # Without ids, the same shape in two columns is one region.
                shape = repr([region.get(key) for key in ("x", "y", "width", "height", "points")])
                seen[shape] = seen.get(shape, 0) + 1
                regions.setdefault(f"{shape}{seen[shape]}", {}).update(region)
    return list(regions.values())


def _outline(region: Region) -> Outline | None:
    across, down = region["original_width"] / 100, region["original_height"] / 100
    if "points" in region:
        return through((x * across, y * down) for x, y in region["points"])
    angle = math.radians(region.get("rotation") or 0)
    if "radiusX" in region:
        sides = 2 * region["radiusX"] * across, 2 * region["radiusY"] * down
        return Box((region["x"] * across, region["y"] * down, *sides, angle))
    if "height" not in region:
        return None
    size = complex(region["width"] * across, region["height"] * down)
    centre = complex(region["x"] * across, region["y"] * down) + size / 2 * cmath.rect(1, angle)
    return Box((centre.real, centre.imag, size.real, size.imag, angle))


def write(objects: Objects, destination: Destination) -> None:
    """Labels become annotations; detections become predictions, to be corrected there."""
    destination.write("tasks.json", json_list(_tasks(objects, destination)))
    if not destination.single:
        labels = "".join(f'    <Label value="{escape(name)}"/>\n' for name in objects.classes)
        tools = ("RectangleLabels", "label"), ("PolygonLabels", "polygon")
        controls = "".join(
            f'  <{tag} name="{name}" toName="image">\n{labels}  </{tag}>\n' for tag, name in tools
        )
        destination.write(
            "config.xml", f'<View>\n  <Image name="image" value="$image"/>\n{controls}</View>\n'
        )


def _tasks(objects: Objects, destination: Destination) -> Iterator[bytes]:
    key = "predictions" if objects.are_detections else "annotations"
    for image, text in _results(objects).by_image(objects):
        folder = f"images/{image.split}".rstrip("/")
        name = destination.place(image, folder)
        name = f"{folder}/{name}" if destination.with_images else name
        data = {"image": _LOCAL_FILES + quote(name), "width": image.width, "height": image.height}
        data |= {"split": image.split} if image.split else {}
        yield b","
        yield from json_object(
            {"data": data}, key, [b"[", *json_object({}, "result", json_list([text])), b"]"]
        )


def _results(objects: Objects) -> Rows:
    shapes, names = ToolShapes.of(objects), json_texts(objects.classes, objects.labels)
    sizes = objects.image_sizes
    points, sides = shapes.points * 100 / sizes[:, None], shapes.boxes[:, 2:4] * 100 / sizes
    notes = objects.difficult + 2 * np.isfinite(objects.headings)
    return Rows(
        ',{"id":"r%s","to_name":"image","original_width":%s,"original_height":%s,'
        '"image_rotation":0%s%s,%s%s}',
        Numbers(np.c_[np.arange(len(objects)), sizes]),
        Rows(
            ',"meta":{"text":[%s]}',
            json_texts(["", "difficult", "front", "difficult front"], notes),
            where=notes > 0,
        ),
        Rows(',"score":%s', Numbers(objects.scores, 6), where=np.isfinite(objects.scores)),
        Rows(
            '"type":"rectanglelabels","from_name":"label","value":'
            '{"x":%s,"y":%s,"width":%s,"height":%s,"rotation":%s,"rectanglelabels":[%s]}',
            Numbers(np.c_[points[:, 0], sides, np.degrees(shapes.boxes[:, 4])], 8),
            names,
            where=shapes.is_box,
        ),
        Rows(
            '"type":"polygonlabels","from_name":"polygon","value":'
            '{"points":[[%s,%s],[%s,%s],[%s,%s],[%s,%s]],"closed":true,"polygonlabels":[%s]}',
            Numbers(points.reshape(-1, 8), 8),
            names,
            where=~shapes.is_box,
        ),
    )
