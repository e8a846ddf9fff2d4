"""CVAT's XML 1.1, for images and for video. A box turns clockwise about its centre, in degrees."""

import math
import re
from collections.abc import Sequence
from typing import Any

from aslant.labels.destination import FLAGS, Destination, Shape, shapes_by_image
from aslant.labels.documents import Document
from aslant.labels.reader import Collector, Reading, is_set, rectangle, upright
from aslant.objects import Objects

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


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
    found.line, given = shape.sourceline, shape.attrib
    degrees = float(given.get("rotation", 0))
    if shape.tag == "box":
        points = upright(given["xtl"], given["ytl"], given["xbr"], given["ybr"], degrees)
    elif shape.tag == "ellipse":
        sides = 2 * float(given["rx"]), 2 * float(given["ry"])
        points = rectangle(given["cx"], given["cy"], *sides, math.radians(degrees))
    elif shape.tag == "polygon":
        points = [point.split(",") for point in given["points"].split(";")]
    else:
        found.skip(f"a <{shape.tag}> is neither a box nor a polygon")
        return
    extras = {child.get("name"): child.text for child in shape.iterfind("attribute")}
    found.add(
        image,
        name,
        points,
        extras.get("difficult"),
        is_set(extras.get("front")),
        extras.get("score") or None,
    )


def write(objects: Objects, destination: Destination) -> None:
    from lxml import etree
    from lxml.builder import E

    def text(value: object) -> str:
        return _NOT_IN_XML.sub(
            "\ufffd", f"{value:.10g}" if isinstance(value, float) else str(value)
        )

    def element(shape: Shape) -> Any:
        tag, given = _geometry(shape)
        given |= {"label": shape.name, "source": "auto" if shape.score else "manual", "occluded": 0}
        extras = dict.fromkeys(shape.flags, "true")
        extras |= {} if shape.score is None else {"score": text(shape.score)}
        children = (E.attribute(value, name=name) for name, value in extras.items())
        return E(tag, {name: text(value) for name, value in given.items()}, *children)

    def definition(name: str) -> Any:
        kinds = [(flag, "checkbox", "false") for flag in FLAGS] + [("score", "text", "")]
        attributes = (
            E.attribute(
                E.name(n),
                E.mutable("False"),
                E.input_type(kind),
                E.default_value(value),
                E.values(value),
            )
            for n, kind, value in kinds
        )
        return E.label(E.name(text(name)), E.type("any"), E.attributes(*attributes))

    root = E.annotations(
        E.version("1.1"), E.meta(E.task(E.labels(*map(definition, objects.classes))))
    )
    for number, (image, shapes) in enumerate(shapes_by_image(objects)):
        name = destination.place(image, f"images/{image.split}")
        given = {"id": number, "name": name, "width": image.width, "height": image.height}
        given |= {"subset": image.split} if image.split else {}
        root.append(
            E.image({key: text(value) for key, value in given.items()}, *map(element, shapes))
        )
    xml = etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)
    destination.write("annotations.xml", xml.decode())


def _geometry(shape: Shape) -> tuple[str, dict[str, object]]:
    if shape.box is None:
        return "polygon", {"points": ";".join(f"{x},{y}" for x, y in shape.points)}
    x, y, width, height, angle = shape.box
    edges = x - width / 2, y - height / 2, x + width / 2, y + height / 2, math.degrees(angle)
    return "box", dict(zip(("xtl", "ytl", "xbr", "ybr", "rotation"), edges, strict=True))
