"""aslant.json: what no label format can hold about a converted data set.

That is the labelled area of each image and, for tiles, their place in their scenes and those
scenes' own labels.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from aslant.errors import LabelError
from aslant.imagery import Image
from aslant.labels.documents import Document
from aslant.objects import Objects

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Cut:
    """One scene at one scale, cut into tiles of `size` at each of `lefts` and `tops`."""

    scene: int  # an index into the scenes' images
    scale: list[float]  # tile pixels to a scene pixel, along x and y
    size: list[int]
    lefts: list[int]
    tops: list[int]
    tiles: list[str | None]  # names, row by row; None for one that was not written


@dataclass(frozen=True)
class Manifest:
    areas: dict[str, Any] = field(default_factory=dict)  # by "split/name", in pixels
    scenes: Objects | None = None
    cuts: list[Cut] = field(default_factory=list)

    def to_json(self) -> str:
        content = {
            "format": FORMAT_VERSION,
            "areas": {k: area.wkt for k, area in self.areas.items()},
        }
        if (scenes := self.scenes) is not None:
            content["cuts"] = list(map(asdict, self.cuts))
            content["scenes"] = {
                "images": [
                    [i.name, i.width, i.height, i.split, i.area and i.area.wkt]
                    for i in scenes.images
                ],
                "classes": scenes.classes,
                "corners": scenes.corners.round(4).ravel().tolist(),
                "front": np.isfinite(scenes.headings).tolist(),
                **{n: getattr(scenes, n).tolist() for n in ("labels", "difficulty", "image_ids")},
            }
        return json.dumps(content)

    @staticmethod
    def read(path: Path) -> "Manifest":
        content = Document(path).json
        try:
            if content["format"] > FORMAT_VERSION:
                raise LabelError(
                    f"{path}: has format {content['format']}; upgrade Aslant to read it"
                )
            areas = {key: shapely.from_wkt(text) for key, text in content["areas"].items()}
            if "scenes" not in content:
                return Manifest(areas)
            given = content["scenes"]
            images = [
                Image(name, None, width, height, split=split, area=shapely.from_wkt(area))
                for name, width, height, split, area in given["images"]
            ]
            columns = {name: given[name] for name in ("difficulty", "image_ids")}
            scenes = Objects.of(
                given["corners"], given["labels"], given["classes"], images, **columns
            )
            scenes = scenes.with_first_edge_as_front(np.array(given["front"], bool))
            return Manifest(areas, scenes, [Cut(**cut) for cut in content["cuts"]])
        except (
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
            shapely.errors.ShapelyError,
        ) as error:
            raise LabelError(f"{path}: is damaged: {error}") from error


def area_key(image: Image) -> str:
    return f"{image.split}/{image.name}"
