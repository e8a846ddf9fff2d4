"""What every supplier of pixels offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aslant.arrays import Array, Bools
from aslant.imagery.georeference import Georeference


class Window(NamedTuple):
    """A block of pixels. `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def within(self, other: "Window") -> "Window":
        """The part inside `other`; its width or height is not positive if there is none."""
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Window(left, top, min(self.right, other.right), min(self.bottom, other.bottom))

    def moved(self, dx: int, dy: int) -> "Window":
        return Window(self.left + dx, self.top + dy, self.right + dx, self.bottom + dy)


@dataclass(frozen=True)
class Image:
    """What is known of an image apart from its pixels. A size of 0 is unknown."""

    name: str
    path: Path | None = None
    width: int = 0
    height: int = 0
    georeference: Georeference | None = None
    split: str = ""
    label_file: Path | None = None
    area: Any = None  # a shapely shape, in pixels, where its labels are complete; None for all

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def __str__(self) -> str:
        return str(self.path or self.name)


class Pixels(NamedTuple):
    values: Array  # (H, W, bands), in physical units where the file gives a scale and offset
    valid: Bools | None  # (H, W), or None if every pixel is


class Source(ABC):
    """The chosen bands of an image, at its own resolution."""

    image: Image
    dtype: np.dtype[np.generic]
    bands: int
    files: tuple[Path, ...] = ()  # everything that is read, side files included
    roles: Sequence[str] = ()  # what its file says of each band, chosen or not
    decibels = False
    row_bytes = 0  # cache that a row of pixels takes, for formats stored in whole rows

    @abstractmethod
    def read(self, window: Window, step: int = 1) -> Pixels:
        """The pixels in `window`; with a step, about one in every step x step of them."""

    def close(self) -> None:  # noqa: B027 (most sources hold nothing open)
        pass


def valid_pixels(values: Array, nodata: float | None, *masks: Array) -> Bools | None:
    """Where (H, W, bands) values are data. In a mask, anything but zero is valid."""
    planes = [mask != 0 for mask in masks]
    if values.dtype.kind in "fc" and not np.isfinite(values).all():
        planes += [np.isfinite(band) for band in values.transpose(2, 0, 1)]
    if nodata is not None and np.isfinite(nodata):
        # A Python number adopts the bands' type: exact for float32, and fast for integers.
        fill = int(nodata) if values.dtype.kind in "iu" and nodata % 1 == 0 else float(nodata)
        with np.errstate(over="ignore"):
            differs = values != fill
        if not differs.all():
            each = list(differs.transpose(2, 0, 1))
            # Real pixels reach 0 or 255 in one band or another, so then all bands must agree.
            plausible = nodata == 0 or values.dtype == np.uint8
            planes += [reduce(np.logical_or, each)] if plausible else each
    valid = reduce(np.logical_and, planes) if planes else None
    return None if valid is None or valid.all() else valid
