"""aslant.json: what no label format can hold about a converted data set.

That is the labelled area of each image and, for tiles, their place in their scenes and those
scenes' own labels.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from aslant.errors import LabelError
from aslant.imagery import Image
from aslant.labels.collector import MALFORMED
from aslant.labels.documents import Document
from aslant.labels.limits import LARGEST_NUMBER, LONGEST_SIDE
from aslant.labels.pairing import split_named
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

    def fits(self, images: Sequence[Image]) -> bool:
        """Whether any of the images is one of its tiles, if it has tiles."""
        names = {image.name for image in images}
        return not self.cuts or any(not names.isdisjoint(cut.tiles) for cut in self.cuts)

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
            areas = {key: _area(text) for key, text in content["areas"].items()}
            if "scenes" not in content:
                return Manifest(areas)
            given = content["scenes"]
            images = [
                Image(
                    name,
                    None,
                    width,
                    height,
                    split=split,
                    area=None if area is None else _area(area),
                )
                for name, width, height, split, area in given["images"]
            ]
            columns = {name: given[name] for name in ("difficulty", "image_ids")}
            scenes = Objects.of(
                given["corners"], given["labels"], given["classes"], images, **columns
            )
            scenes = scenes.with_first_edge_as_front(np.array(given["front"], bool))
            cuts = [Cut(**cut) for cut in content["cuts"]]
            _check(scenes, cuts)
            return Manifest(areas, scenes, cuts)
        except (*MALFORMED, shapely.errors.ShapelyError) as error:
            raise LabelError(f"{path}: is damaged: {str(error)[:200]}") from error


def _area(text: str) -> Any:
    if text.upper().count("COLLECTION") > 1:  # GEOS follows nesting by recursion
        raise ValueError("an area is nested too deeply")
    with np.errstate(all="ignore"):
        area = shapely.from_wkt(text)
    if not (np.abs(shapely.get_coordinates(area)) < LARGEST_NUMBER).all():
        raise ValueError("an area is not finite")
    return shapely.make_valid(area)


def _check(scenes: Objects, cuts: list[Cut]) -> None:
    def within(values: Any, low: float, high: float, kinds: tuple[type, ...] = (int,)) -> bool:
        return all(type(value) in kinds and low <= value < high for value in values)

    images = scenes.images
    names = [*scenes.classes, *(i.name for i in images), *(i.split for i in images)]
    if not (
        cuts
        and all(isinstance(name, str) for name in names)
        and all(split_named(image.split) == image.split for image in images)
        and within([side for i in images for side in (i.width, i.height)], 0, LONGEST_SIDE)
        and within(np.unique(scenes.labels).tolist(), 0, len(scenes.classes))
        and within(np.unique(scenes.image_ids).tolist(), 0, len(images))
        and (np.abs(scenes.corners) < LARGEST_NUMBER).all()
    ):
        raise ValueError("its scenes and their labels do not fit together")
    for cut in cuts:
        if not (
            within([cut.scene], 0, len(images))
            and len(cut.scale) == len(cut.size) == 2
            and within(cut.scale, 1e-3, 1e3, (int, float))
            and within(cut.size, 1, LONGEST_SIDE)
            and all(
                within(s, 0, LONGEST_SIDE) and s == sorted(set(s)) for s in (cut.lefts, cut.tops)
            )
            and len(cut.tiles) == len(cut.lefts) * len(cut.tops) > 0
            and all(isinstance(name, str | None) for name in cut.tiles)
        ):
            raise ValueError("a scene's tiles do not fit together")


def area_key(image: Image) -> str:
    return f"{image.split}/{image.name}"
