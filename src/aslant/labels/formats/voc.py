"""Pascal VOC and its rotated dialects: roLabelImg, SSDD, DIOR-R, HRSC2016 and FAIR1M."""

import re
from collections.abc import Sequence
from typing import Any

from aslant.labels.collector import Box, Collector, Outline, is_set, through, upright
from aslant.labels.documents import Document
from aslant.labels.reader import Reading
from aslant.objects import Objects

_CORNER_TAGS = [
    [(f"x{n}", f"y{n}") for n in numbers]
    for numbers in (range(4), range(1, 5))  # SSDD: the second
] + [
    [(f"x_{c}", f"y_{c}") for c in ("left_top", "right_top", "right_bottom", "left_bottom")]
]  # DIOR-R
_BOX_TAGS = (  # both turn clockwise, in radians
    ("cx", "cy", "w", "h", "angle"),  # roLabelImg
    ("mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang"),  # HRSC2016
)
_UPRIGHT_TAGS = ("xmin", "ymin", "xmax", "ymax")
_TURN_TAG = re.compile(r"(?<!\S)\S*?(rotat|robnd|angle|theta)\S*")


def recognise(document: Document) -> bool:
    return document.xml.tag in ("annotation", "HRSC_Image")


def read(documents: Sequence[Document], reading: Reading) -> Objects:
    found = Collector(reading)
    for document in documents:
        root = document.xml
        with found.inside(document.path):
            size = [
                (
                    root.findtext(f"size/{side.lower()}") or root.findtext(f"Img_Size{side}") or ""
                ).strip()
                for side in ("Width", "Height")
            ]
            # Files get renamed without their <filename>, so the file's own name comes first.
            reference, find = document.path.stem, reading.finder.find
            if not find(reference, document.path):
                stated = (root.findtext(".//filename") or "").strip()
                reference = stated if find(stated, document.path) else reference
            image = found.image(reference, size)
            for element in root.iter("object", "HRSC_Object"):
                _add(found, image, element)
    return found.finish()


def _add(found: Collector, image: int, element: Any) -> None:
    found.line, tags = element.sourceline, _tags(element)
    if "object" in tags or "hrsc_object" in tags:
        raise ValueError("one object is inside another")
    bow = (tags["header_x"], tags["header_y"]) if tags.get("header_x", "").strip() else ()
    name = tags["class_id"] if "class_id" in tags else tags["name"]
    outline, difficult = _outline(element, tags), is_set(tags.get("difficult"))
    found.add(image, name.strip(), outline, difficult, bow or False, keypoints=bow)


def _tags(element: Any) -> dict[str, str]:
    """The text of each tag in an object, apart from its parts, which have names and boxes too."""
    tags = {e.tag.lower(): e.text or "" for e in element.iterdescendants("*")}
    if "part" not in tags and "attributes" not in tags:
        return tags
    children = (child for child in element if child.tag not in ("part", "attributes"))
    return {e.tag.lower(): e.text or "" for child in children for e in child.iter("*")}


def _outline(element: Any, tags: dict[str, str]) -> Outline:
    if "point" in tags:  # FAIR1M
        if tags.get("coordinate", "pixel").strip() != "pixel":
            raise ValueError(f"its coordinates are {tags['coordinate']!r}, not pixels")
        return through(point.text.split(",") for point in element.iter("point"))
    for pairs in _CORNER_TAGS:
        if pairs[0][0] in tags and all(x in tags for x, _ in pairs):
            more = range(5, len(tags)) if pairs[0][0] == "x1" else ()  # a longer polygon
            pairs = pairs + [(f"x{n}", f"y{n}") for n in more if f"x{n}" in tags]
            return [tags[name] for pair in pairs for name in pair]
    for names in _BOX_TAGS:
        if names[0] in tags:
            if abs(float(tags[names[4]])) > 6.3:
                raise ValueError(
                    f"<{names[4]}> is in radians, but {tags[names[4]]} looks like degrees"
                )
            return Box([tags[name] for name in names])
    degrees = "0"
    for attribute in element.iterfind("attributes/attribute"):  # as CVAT exports VOC
        if attribute.findtext("name") == "rotation":
            degrees = attribute.findtext("value")
    if unknown := _TURN_TAG.search(" ".join(tags)):
        raise ValueError(
            f"<{unknown[0]}> is no known dialect, and reading on would drop the rotation"
        )
    left, top, right, bottom = (tags[name] for name in _UPRIGHT_TAGS)
    return upright(left, top, right, bottom, degrees)
