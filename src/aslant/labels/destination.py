"""Where a format's writer puts its files."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aslant import geometry
from aslant.files import as_file_name
from aslant.imagery import Image
from aslant.objects import Objects

_SIDE_SUFFIXES = (".aux.xml", ".j2w", ".jgw", ".msk", ".pgw", ".prj", ".rpb", ".tfw", ".wld")
FLAGS = ("difficult", "front")
_SQUARE_ENOUGH = 0.02  # pixels; allows for corners that were rounded to two decimals


@dataclass(frozen=True)
class Destination:
    """A draft of `target`, which is one file if `single` and else a folder."""

    target: Path
    draft: Path
    single: bool
    with_images: bool = False  # only ever for a folder
    image_root: Path | None = None  # where images stay put, they are named from this folder

    @property
    def scratch(self) -> Path:
        """For images that are made for this draft: `place` moves those in, and copies others."""
        return self.draft.with_name(f"{self.draft.name}.tiles")

    def write(self, name: str, text: str) -> None:
        """Writes the file `name` of the folder, or the single file."""
        path = self.draft if self.single else self.draft / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))

    def place(self, image: Image, folder: str) -> str:
        """Puts the image into `folder` if images go along. Returns the file name to refer to."""
        if image.path is None:
            return image.name
        if not self.with_images:
            return Path(
                os.path.relpath(image.path, self.image_root or image.path.parent)
            ).as_posix()
        copy = self.draft / folder / (as_file_name(image.name) + image.path.suffix)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if image.path.parent == self.scratch:
            image.path.rename(copy)
        elif image.path.suffix.lower() == ".vrt":  # its sources are relative to where it lies
            import rasterio.shutil

            rasterio.shutil.copy(image.path.absolute(), copy, driver="VRT")
        else:
            shutil.copyfile(image.path, copy)
            for suffix in _SIDE_SUFFIXES if image.georeference else ():
                for ending in (suffix, image.path.suffix + suffix):
                    if (side := image.path.with_name(image.path.stem + ending)).is_file():
                        shutil.copyfile(side, copy.with_name(copy.stem + ending))
        return copy.name

    def path_to(self, image: Image, folder: str) -> str:
        """Like `place`, but a path that leads from `folder` to the image wherever that is."""
        name = self.place(image, folder)
        if image.path is None or self.with_images:
            return name
        start = self.target.parent if self.single else self.target / folder
        return Path(os.path.relpath(image.path.resolve(), start.resolve())).as_posix()


class Shape(NamedTuple):
    """One object in plain numbers, for formats that are written a record at a time."""

    name: str
    points: list[list[float]]
    box: list[float] | None  # cx, cy, first side, second side, the first's angle; if a rectangle
    difficult: bool
    front: bool  # whether the first edge is known to be the front
    score: float | None
    row: int

    @property
    def flags(self) -> list[str]:
        """The names of those of `FLAGS` that are set."""
        return [flag for flag in FLAGS if getattr(self, flag)]


def shapes_by_image(objects: Objects) -> Iterator[tuple[Image, list[Shape]]]:
    """Rectangles come clockwise, as the tools' rotated boxes are; their first edge stays first."""
    turned = geometry.clockwise(objects.corners)
    a, b, c, d = turned.transpose(1, 0, 2)
    along, across = (b - a + c - d) / 2, (d - a + c - b) / 2
    sides = np.linalg.norm([along, across], axis=2).T
    boxes = np.c_[objects.centres, sides, np.arctan2(along[:, 1], along[:, 0]) % (2 * np.pi)]
    square = np.abs(geometry.to_corners(boxes) - turned).max((1, 2), initial=0) <= _SQUARE_ENOUGH
    points = np.where(square[:, None, None], turned, objects.corners).round(4).tolist()
    scores = [None if score != score else round(score, 6) for score in objects.scores.tolist()]
    columns = zip(
        objects.names.tolist(),
        points,
        [box if fits else None for box, fits in zip(boxes.tolist(), square, strict=True)],
        objects.difficult.tolist(),
        np.isfinite(objects.headings).tolist(),
        scores,
        range(len(objects)),
        strict=True,
    )
    shapes = list(map(Shape._make, columns))
    for image, rows in objects.rows_by_image():
        yield image, [shapes[row] for row in rows]
