"""Pixels from anything that GDAL reads."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import Interleaving, MaskFlags
from rasterio.errors import RasterioError

from aslant.arrays import Array, Bytes
from aslant.errors import ImageError, cause_of
from aslant.imagery.bands import RGB, choose_bands
from aslant.imagery.georeference import Georeference
from aslant.imagery.source import Image, Pixels, Source, Window, valid_pixels

_GDAL_NAME = re.compile(r"/vsi|[A-Z]\w+:")  # such as /vsizip/a.zip/b.tif or NETCDF:a.nc:band

_IN_PLAIN_WORDS = {
    "not recognized": "not an image that GDAL can read",
    "Invalid IHDR": "its PNG header is damaged, or declares over 1,000,000 px a side",
}
_PIECE_WIDTH = 4096
_MOST_IN_ROWS, _MOST_ROW_BYTES, _MOST_BLOCK_BYTES = 500_000, 8 << 20, 2 << 30


def open_dataset(path: Path) -> Any:
    """Opens a file with the fastest of GDAL's settings under which it still notices damage."""
    try:
        if not _GDAL_NAME.match(str(path)):
            with path.open("rb") as file:  # reports a missing or forbidden file in plain words
                if not file.seek(0, os.SEEK_END):
                    raise ImageError(f"{path}: the file is empty")
        dataset = rasterio.open(path)
        if dataset.driver == "GTiff" and dataset.compression is None and not _in_rows(dataset):
            # Direct reads are three times as fast, but take a truncated *striped* file for whole.
            dataset = _reopened(dataset, GTIFF_DIRECT_IO=True)
        elif settings := _careful_settings(dataset):
            dataset = _reopened(dataset, **settings)
    except (OSError, RasterioError) as error:
        cause = cause_of(error)
        cause = next((plain for sign, plain in _IN_PLAIN_WORDS.items() if sign in cause), cause)
        raise ImageError(f"{path}: {cause}") from error
    return dataset


def _reopened(dataset: Any, **settings: bool) -> Any:
    dataset.close()
    with rasterio.Env(**settings):
        return rasterio.open(dataset.name)


def _in_rows(dataset: Any) -> bool:
    return bool(dataset.count) and dataset.block_shapes[0][1] >= dataset.width


class RasterSource(Source):
    """A rasterio dataset. It is closed with the source only if `owned`."""

    def __init__(
        self,
        dataset: Any,
        name: str,
        wanted: Sequence[str],
        asked: Sequence[int] | None,
        nodata: float | None,
        owned: bool,
    ) -> None:
        path = Path(dataset.name)
        if dataset.closed:
            raise ImageError(f"{path}: the dataset is closed")
        if not dataset.count:
            inside = ", ".join(dataset.subdatasets[:3]) or "nothing"
            raise ImageError(f"{path}: has no bands of its own; it holds {inside}")
        self.image = Image(name, path, dataset.width, dataset.height, Georeference.of(dataset))
        self.files = (path, *map(Path, dataset.files))
        self._dataset, self._owned = dataset, owned

        self.roles = roles = _roles(dataset)
        chosen = choose_bands(self.image, roles, wanted, asked)
        first = chosen[0]
        self._indexes = [band + 1 for band in chosen]
        # GDAL calls a fourth band alpha unless told otherwise, so a chosen one is data.
        self._alpha = roles.index("alpha") + 1 if "alpha" in roles else None
        self._alpha = None if self._alpha in self._indexes else self._alpha
        self._has_mask = dataset.mask_flag_enums[first] == [MaskFlags.per_dataset]
        self._nodata = dataset.nodatavals[first] if nodata is None else nodata
        self._palette = _palette(dataset, first + 1) if roles[first] == "palette" else None

        kinds = (dataset.dtypes[band].replace("complex_int16", "complex64") for band in chosen)
        self._stored = np.result_type(*kinds)
        self._scales = np.array([dataset.scales[band] for band in chosen], np.float32)
        self._offsets = np.array([dataset.offsets[band] for band in chosen], np.float32)
        # With fewer than eight bits, values would pass for a very dark 8-bit picture.
        bits = int(dataset.tags(first + 1, "IMAGE_STRUCTURE").get("NBITS", 8))
        self._converted = bits < 8 or (self._scales != 1).any() or self._offsets.any()
        self.dtype = np.result_type(self._stored, np.float32) if self._converted else self._stored
        self.bands = len(chosen)
        if self._palette is not None:
            self.dtype, self.bands = np.dtype(np.uint8), 3
        self.decibels = (dataset.units[first] or "").lower() in ("db", "decibel", "decibels")
        pixel_bytes = dataset.count * self._stored.itemsize + self._has_mask
        self.row_bytes = dataset.width * pixel_bytes * _in_rows(dataset)
        _require_within_limits(dataset, pixel_bytes)
        self._settings = _careful_settings(dataset)

    def read(self, window: Window, step: int = 1) -> Pixels:
        shape = -(-window.height // step), -(-window.width // step)
        dataset, values = self._dataset, np.empty((*shape, len(self._indexes)), self._stored)
        alpha = [np.empty(shape, dataset.dtypes[self._alpha - 1])] if self._alpha else []
        masks: list[Array] = alpha + ([np.empty(shape, np.uint8)] if self._has_mask else [])
        try:
            with rasterio.Env(**self._settings) if self._settings else nullcontext():
                for columns, region in self._pieces(window, shape[1], step):
                    dataset.read(self._indexes, values[:, columns].transpose(2, 0, 1), region)
                    if self._alpha:
                        dataset.read(self._alpha, masks[0][:, columns], region)
                    if self._has_mask:
                        dataset.read_masks(1, masks[-1][:, columns], window=region)
        except RasterioError as error:
            cause = cause_of(error).partition(" (this error")[0]
            raise ImageError(f"{self.image}: truncated or damaged: {cause}") from error
        if self._palette is not None:
            colours = self._palette.take(values[..., 0], 0, mode="clip")
            valid = valid_pixels(values, self._nodata, colours[..., 3], *masks)
            return Pixels(colours[..., :3], valid)
        valid = valid_pixels(values, self._nodata, *masks)
        if self._converted:
            with np.errstate(over="ignore"):  # only fill values are that large
                values = values * self._scales + self._offsets
        return Pixels(values, valid)

    def _pieces(self, window: Window, count: int, step: int) -> Iterator[tuple[slice, Any]]:
        """A window's `count` columns in runs, each with the region that it is read from.

        GDAL skips pixels line by line, and would decode a row of tiles that outgrows its cache
        again for every line.
        """
        run = count if step == 1 or self.row_bytes else max(1, _PIECE_WIDTH // step)
        for first in range(0, count, run):
            ends = first, min(first + run, count)
            sides = tuple(window.left + end * window.width / count for end in ends)
            yield slice(*ends), ((window.top, window.bottom), sides)

    def close(self) -> None:
        if self._owned:
            self._dataset.close()


def jpeg_could_hold(size: int, width: int, height: int) -> bool:
    """A block of 8 x 8 px takes a bit at least. Decoders make up grey for whatever is missing."""
    return 8 * size >= width * height / 64


def _require_within_limits(dataset: Any, pixel_bytes: int) -> None:
    """A header can claim any size. What must be decoded at once has to fit in memory."""
    (rows, columns), width, height = dataset.block_shapes[0], dataset.width, dataset.height
    file = Path(dataset.name)
    if (
        dataset.driver == "JPEG"
        and file.is_file()
        and not jpeg_could_hold(file.stat().st_size, width, height)
    ):
        raise ImageError(f"{file}: truncated or damaged: too short for {width:,} x {height:,} px")
    if dataset.interleaving == Interleaving.band:
        block_bytes = rows * columns * pixel_bytes // dataset.count
    else:
        block_bytes = rows * columns * pixel_bytes
    if _in_rows(dataset) and max(width, height) > _MOST_IN_ROWS:
        cause = f"a file stored in rows may have {_MOST_IN_ROWS:,} px a side"
    elif _in_rows(dataset) and width * pixel_bytes > _MOST_ROW_BYTES:
        cause = f"a row of its {dataset.count:,} bands takes over {_MOST_ROW_BYTES >> 20} MB"
    elif block_bytes > _MOST_BLOCK_BYTES:
        cause = f"one of its blocks takes over {_MOST_BLOCK_BYTES >> 30} GB"
    else:
        return
    raise ImageError(
        f"{dataset.name}: declares {width:,} x {height:,} px, and {cause}; "
        "if that is right, save it in tiles with gdal_translate -of COG"
    )


def _roles(dataset: Any) -> list[str]:
    """Each band's description where that names a colour or near infrared, else its colour tag."""
    described = [(text or "").strip().lower() for text in dataset.descriptions]
    tagged = [colour.name for colour in dataset.colorinterp]
    if all(name in described for name in RGB):  # GDAL tags any 8-bit file as RGB(A) by default
        tagged = ["" if tag in RGB else tag for tag in tagged]
    return [
        text if text in (*RGB, "nir") else tag for text, tag in zip(described, tagged, strict=True)
    ]


def _palette(dataset: Any, index: int) -> Bytes:
    colours = dataset.colormap(index)
    return np.array([colours[entry] for entry in range(len(colours))], np.uint8)


def _careful_settings(dataset: Any) -> dict[str, bool]:
    """GDAL's fast PNG reader takes a truncated file for whole, so it only gets complete ones."""
    path = Path(dataset.name)
    if dataset.driver != "PNG" or not path.is_file():
        return {}
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        return {} if file.read(4) == b"IEND" else {"GDAL_PNG_WHOLE_IMAGE_OPTIM": False}
