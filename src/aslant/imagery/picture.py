"""Plain JPEG and WebP pictures through Pillow, which takes under half of GDAL's time for them."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import PIL.Image

from aslant.errors import ImageError, cause_of
from aslant.imagery.array import ArraySource
from aslant.imagery.bands import RGB, choose_bands
from aslant.imagery.orientation import open_header, turned
from aslant.imagery.raster import jpeg_could_hold
from aslant.imagery.source import Image, Pixels, Source, Window

_ROLES = {"RGB": RGB, "L": ("gray",)}
_SUFFIXES = ".jpg", ".jpeg", ".webp"
_MOST_PIXELS = 26_000_000  # it is decoded whole; GDAL reads larger ones as they are needed
_END_OF_JPEG = b"\xff\xd9"  # a truncated file lacks it, and GDAL puts a mask behind it


def open_plain_picture(
    path: Path, name: str, wanted: Sequence[str], asked: Sequence[int] | None, nodata: float | None
) -> Source | None:
    """None for a file of which GDAL may know more: a place on the map, a mask or a fault."""
    if path.suffix.lower() not in _SUFFIXES or not is_unplaced(path):
        return None
    if (picture := open_header(path)) is None:
        return None
    try:
        if picture.mode in _ROLES and picture.width * picture.height <= _MOST_PIXELS:
            image = Image(name, path, *picture.size)
            chosen = choose_bands(image, _ROLES[picture.mode], wanted, asked)
            if picture.format != "JPEG" or _is_whole_jpeg(path, image):
                return turned(_PictureSource(picture, image, chosen, nodata), picture)
    except BaseException:
        picture.close()
        raise
    picture.close()
    return None


def is_unplaced(file: Path) -> bool:
    """Whether it is a plain picture without a side file, which could place or mask it."""
    stem, suffix = os.path.splitext(path := str(file))  # noqa: PTH122 (pathlib is slower)
    if suffix.lower() not in (*_SUFFIXES, ".png"):
        return False
    world_files = f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld", ".tab", ".aux"
    names = [stem + case(ending) for ending in world_files for case in (str.lower, str.upper)]
    names += [path + ending for ending in (".aux.xml", ".aux", ".msk", ".MSK")]
    return not any(os.access(name, os.F_OK) for name in names)


def _is_whole_jpeg(path: Path, image: Image) -> bool:
    with path.open("rb", buffering=0) as file:
        size = file.seek(-len(_END_OF_JPEG), os.SEEK_END)
        return file.read() == _END_OF_JPEG and jpeg_could_hold(size, image.width, image.height)


class _PictureSource(Source):
    def __init__(
        self, picture: PIL.Image.Image, image: Image, chosen: list[int], nodata: float | None
    ) -> None:
        assert image.path
        self.image, self.files, self.roles = image, (image.path,), _ROLES[picture.mode]
        self.dtype, self.bands = np.dtype(np.uint8), len(chosen)
        self._picture, self._asked, self._nodata = picture, [band + 1 for band in chosen], nodata

    @cached_property
    def _decoded(self) -> Source:
        try:
            pixels = np.asarray(self._picture)
        except (OSError, EOFError) as error:
            raise ImageError(f"{self.image}: truncated or damaged: {cause_of(error)}") from error
        self._picture.close()
        return ArraySource(pixels, self.image.name, (), self._asked, self._nodata)

    def read(self, window: Window, step: int = 1) -> Pixels:
        return self._decoded.read(window, step)

    def close(self) -> None:
        self._picture.close()
        vars(self).pop("_decoded", None)
