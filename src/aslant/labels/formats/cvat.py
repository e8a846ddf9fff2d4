"""CVAT's XML 1.1, for images and for video. A box turns clockwise about its centre, in degrees."""

import math
import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

import numpy as np

from aslant.labels.collector import Box, Collector, Outline, is_set, through, upright
from aslant.labels.destination import Destination
from aslant.labels.documents import Document
from aslant.labels.reader import Reading
from aslant.labels.rows import Numbers, Rows, Texts
from aslant.labels.tool_shapes import ToolShapes
from aslant.objects import Objects

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ATTRIBUTES = "".join(
    f"<attribute><name>{name}</name><mutable>False</mutable><input_type>{kind}</input_type>"
    f"<default_value>{value}</default_value><values>{value}</values></attribute>"
    for name, kind, value in [
        ("difficult", "checkbox", "false"),
        ("front", "checkbox", "false"),
        ("score", "text", ""),
    ]
)


def recognise(document: Document) -> bool:
    return document.xml.tag == "annotations"


def read(documents: Sequence[Document], reading: Reading) -> Objects:
    found = Collector(reading)
    for document in documents:
        root = document.xml
        with found.inside(document.path):
            for name in root.iterfind("meta//labels/label/name"):
                found.label(name.text)
            for element in root.iterfind("image"):
                found.line = element.sourceline
                size = element.get("width"), element.get("height")
                image = found.image(
                    element.attrib["name"], size, element.get("subset") or document.path.stem
                )
                for shape in element:
                    _add(found, image, shape.attrib["label"], shape)
            frames: dict[tuple[str, int], int] = {}
            size = (
                root.findtext("meta//original_size/width"),
                root.findtext("meta//original_size/height"),
            )
            for track in root.iterfind("track"):
                for shape in track.iterfind("*[@frame]"):
                    key = track.get("subset", ""), int(shape.get("frame"))
                    if not is_set(shape.get("outside")):
                        if key not in frames:
                            frames[key] = found.image(f"frame_{key[1]:06d}", size, key[0])
                        _add(found, frames[key], track.attrib["label"], shape)
    return found.finish()


def _add(found: Collector, image: int, name: str, shape: Any) -> None:
    found.line, given, kind = shape.sourceline, shape.attrib, shape.tag
    degrees = float(shape.get("rotation", 0))
    outline: Outline
    if kind == "box":
        outline = upright(given["xtl"], given["ytl"], given["xbr"], given["ybr"], degrees)
    elif kind == "ellipse":
        sides = 2 * float(given["rx"]), 2 * float(given["ry"])
        outline = Box((given["cx"], given["cy"], *sides, math.radians(degrees)))
    elif kind == "polygon":
        outline = through(point.split(",") for point in given["points"].split(";"))
    else:
        found.skip(f"a <{kind}> is neither a box nor a polygon")
        return
    if not len(shape):
        found.add(image, name, outline)
        return
    extras = {child.get("name"): child.text for child in shape if child.tag == "attribute"}
    flags = is_set(extras.get("difficult")), is_set(extras.get("front"))
    found.add(image, name, outline, *flags, extras.get("score") or None)


def write(objects: Objects, destination: Destination) -> None:
    destination.write("annotations.xml", _parts(objects, destination))


def _parts(objects: Objects, destination: Destination) -> Iterator[bytes]:
    yield b'<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
    yield b"  <meta><task><labels>\n"
    for name in map(_escaped, objects.classes):
        about = f"<name>{name}</name><type>any</type><attributes>{_ATTRIBUTES}</attributes>"
        yield f"    <label>{about}</label>\n".encode()
    yield b"  </labels></task></meta>\n"
    for number, (image, shapes) in enumerate(_elements(objects).by_image(objects)):
        name = _escaped(destination.place(image, f"images/{image.split}"))
        about = f'id="{number}" name="{name}" width="{image.width}" height="{image.height}"'
        about += f' subset="{image.split}"' if image.split else ""
        yield from (f"  <image {about}>\n".encode(), shapes, b"  </image>\n")
    yield b"</annotations>\n"


def _elements(objects: Objects) -> Rows:
    shapes, scored = ToolShapes.of(objects), np.isfinite(objects.scores)
    centres, halves, angles = shapes.boxes[:, :2], shapes.boxes[:, 2:4] / 2, shapes.boxes[:, 4]
    return Rows(
        '    <%s%s label="%s" source="%s" occluded="0">%s%s%s</%s>\n',
        Rows(
            'box xtl="%s" ytl="%s" xbr="%s" ybr="%s" rotation="%s"',
            Numbers(np.c_[centres - halves, centres + halves, np.degrees(angles)], 6),
            where=shapes.is_box,
        ),
        Rows(
            'polygon points="%s,%s;%s,%s;%s,%s;%s,%s"',
            Numbers(shapes.points.reshape(-1, 8), 4),
            where=~shapes.is_box,
        ),
        Texts([_escaped(name) for name in objects.classes], objects.labels),
        Texts(["manual", "auto"], scored),
        Rows('<attribute name="difficult">true</attribute>', where=objects.difficult),
        Rows('<attribute name="front">true</attribute>', where=np.isfinite(objects.headings)),
        Rows('<attribute name="score">%s</attribute>', Numbers(objects.scores, 6), where=scored),
        Texts(["polygon", "box"], shapes.is_box),
    )


def _escaped(text: str) -> str:
    """In an attribute, a bare tab or line break would be read back as a space."""
    text = escape(_NOT_IN_XML.sub("\ufffd", text))
    return re.sub("[\t\n\r]", lambda space: f"&#{ord(space[0])};", text)
