"""EXIF orientation: a picture is read the way a viewer shows it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ExifTags, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from aslant.arrays import Array, Floats
from aslant.imagery.source import Pixels, Source, Window

# Naming the class skips Pillow's limit on size, which is moot for a header.
_READERS: dict[str, Callable[[Path], PIL.Image.Image]] = {
    "JPEG": JpegImagePlugin.JpegImageFile,
    "PNG": PngImagePlugin.PngImageFile,
    "WEBP": WebPImagePlugin.WebPImageFile,
}
_DRIVERS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP"}
# From stored to shown: exchange the axes, then mirror left to right, then top to bottom.
_STEPS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


def open_header(path: Path, driver: str | None = None) -> PIL.Image.Image | None:
    """A JPEG, PNG or WebP, by GDAL's `driver` or else its suffix, with no pixel decoded yet."""
    try:
        return _READERS[driver or _DRIVERS[path.suffix.lower()]](path)
    except (KeyError, OSError, SyntaxError, ValueError):
        return None


def turned(source: Source, header: PIL.Image.Image) -> Source:
    """`source`, turned by the EXIF orientation in its header."""
    steps = _steps(header)
    return _TurnedSource(source, *steps) if any(steps) else source


def as_shown(source: Source, path: Path, driver: str) -> Source:
    """A georeference describes the pixels as they are stored, so those are not turned."""
    if source.image.georeference or (header := open_header(path, driver)) is None:
        return source
    with header:
        return turned(source, header)


def shown_size(path: Path) -> tuple[int, int] | None:
    """A plain picture's width and height; None for any other file."""
    if (header := open_header(path)) is None:
        return None
    with header:
        return (header.height, header.width) if _steps(header)[0] else header.size


def points_as_shown(points: Floats, path: Path) -> Floats | None:
    """(..., 2) positions on the stored pixels of a picture that is shown sideways; else None."""
    if (header := open_header(path)) is None:
        return None
    with header:
        (sideways, *mirrored), swapped = _steps(header), points[..., ::-1]
        return np.where(mirrored, header.size[::-1] - swapped, swapped) if sideways else None


def _steps(header: PIL.Image.Image) -> tuple[bool, bool, bool]:
    exif = PIL.Image.Exif()
    try:
        exif.load(header.info.get("exif", b""))
        return _STEPS[exif[ExifTags.Base.Orientation]]
    except (KeyError, OSError, SyntaxError, ValueError):  # viewers ignore damaged tags as well
        return _STEPS[1]


class _TurnedSource(Source):
    def __init__(self, stored: Source, sideways: bool, mirror_x: bool, mirror_y: bool) -> None:
        self._stored, self._mirror_x, self._mirror_y = stored, mirror_x, mirror_y
        self._sideways = sideways
        image = stored.image
        self.image = replace(image, width=image.height, height=image.width) if sideways else image
        self.dtype, self.bands, self.files = stored.dtype, stored.bands, stored.files
        self.roles = stored.roles

    def read(self, window: Window, step: int = 1) -> Pixels:
        left, top, right, bottom = window
        if self._mirror_x:
            left, right = self.image.width - right, self.image.width - left
        if self._mirror_y:
            top, bottom = self.image.height - bottom, self.image.height - top
        stored = (top, left, bottom, right) if self._sideways else (left, top, right, bottom)
        values, valid = self._stored.read(Window(*stored), step)
        return Pixels(self._turn(values), None if valid is None else self._turn(valid))

    def _turn(self, array: Array) -> Array:
        array = array.swapaxes(0, 1) if self._sideways else array
        return array[:: -1 if self._mirror_y else 1, :: -1 if self._mirror_x else 1]

    def close(self) -> None:
        self._stored.close()
