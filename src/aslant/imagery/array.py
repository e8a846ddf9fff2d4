"""Pixels from an array in memory, or mapped into it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import PIL.Image

from aslant.arrays import Array, Ints
from aslant.errors import ImageError
from aslant.imagery.bands import RGB, choose_bands
from aslant.imagery.source import Image, Pixels, Source, Window, valid_pixels

_ROLES_BY_COUNT = {3: RGB, 4: (*RGB, "alpha")}


class ArraySource(Source):
    """(H, W), (H, W, bands) or (bands, H, W) values; three bands are RGB and four RGBA."""

    def __init__(
        self,
        array: Any,
        name: str,
        wanted: Sequence[str],
        asked: Sequence[int] | None,
        nodata: float | None,
    ) -> None:
        if isinstance(array, PIL.Image.Image) and array.mode in ("P", "LA", "CMYK", "YCbCr"):
            array = array.convert("RGBA")
        values = np.asanyarray(array)
        if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "biufc":
            raise ImageError(
                f"{name}: expected numbers of shape (H, W), (H, W, bands) or (bands, H, W); "
                f"got {values.dtype} of shape {values.shape}"
            )
        if values.ndim == 2:
            values = values[..., None]
        elif values.shape[2] > max(4, values.shape[0]):
            values = values.transpose(1, 2, 0)
        height, width, count = values.shape
        self.image = Image(name, None, width, height)
        roles = _ROLES_BY_COUNT.get(count, ("",) * count)
        self._chosen = choose_bands(self.image, roles, wanted, asked)
        self._has_alpha = count == 4 and asked is None
        self._values, self._nodata = values, nodata
        self.dtype, self.bands = values.dtype, len(self._chosen)

    def read(self, window: Window, step: int = 1) -> Pixels:
        block = _block(self._values, window, step)
        masks = [np.asarray(block[..., 3])] if self._has_alpha else []
        if self._chosen != list(range(block.shape[2])):
            block = block[..., self._chosen]
        if np.ma.is_masked(block):
            masks.append(np.asarray(~np.ma.getmaskarray(block).all(2)))
        values = np.asarray(block)
        return Pixels(values, valid_pixels(values, self._nodata, *masks))


class Preloaded(Source):
    """Another source, read in one piece."""

    def __init__(self, source: Source) -> None:
        self.image, self.dtype, self.bands = source.image, source.dtype, source.bands
        self.decibels, self._pixels = source.decibels, source.read(source.image.whole)

    def read(self, window: Window, step: int = 1) -> Pixels:
        values, valid = self._pixels
        return Pixels(
            _block(values, window, step), None if valid is None else _block(valid, window, step)
        )


def _block(array: Array, window: Window, step: int) -> Array:
    block = array[window.slices]
    if step == 1:
        return block
    rows, columns = (thin_out(length, step) for length in block.shape[:2])
    return block[rows[:, None], columns]


def thin_out(length: int, step: int) -> Ints:
    """The positions that are kept of a row read with a step: the ones GDAL picks."""
    count = -(-length // step)
    return ((np.arange(count) + 0.5) * length / count).astype(np.intp)
