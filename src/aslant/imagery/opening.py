"""From whatever the user hands over to a source of pixels."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import rasterio
from rasterio.errors import NotGeoreferencedWarning

from aslant.imagery.array import ArraySource
from aslant.imagery.bands import RGB
from aslant.imagery.orientation import as_shown
from aslant.imagery.picture import open_plain_picture
from aslant.imagery.raster import RasterSource, open_dataset
from aslant.imagery.source import Source

# What counts as an image inside a folder. A file that is named directly may have any suffix.
IMAGE_SUFFIXES = frozenset(
    ".bmp .img .j2k .jp2 .jpeg .jpg .ntf .png .tif .tiff .vrt .webp".split()  # noqa: SIM905
)
_CACHE_BYTES = 32 << 20  # GDAL's default, 5% of the machine's memory, would only fill with the past
_quiet = Lock()  # Python keeps one list of warning filters for all threads


@dataclass(frozen=True)
class ReadOptions:
    wanted: Sequence[str] = RGB  # the model's bands; none for every band that holds data
    bands: Sequence[int] | None = None  # the user's choice, counted from 1
    nodata: float | None = None  # fill that the file does not declare


@contextmanager
def gdal_settings(extra_cache: int | None = 0) -> Iterator[None]:
    """Open and read sources inside this. The cache is shared by all threads; None leaves it be."""
    cache = {} if extra_cache is None else {"GDAL_CACHEMAX": _CACHE_BYTES + extra_cache}
    # Without the second setting, each open lists the whole folder to look for side files.
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE", **cache):
        yield


@contextmanager
def plain_pictures_allowed() -> Iterator[None]:
    """Keeps rasterio from warning that a picture has no georeference."""
    with _quiet, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        yield


def open_source(given: Any, name: str, options: ReadOptions) -> Source:
    """Opens a path, a rasterio dataset or an array. A source is passed through."""
    choices = name, options.wanted, options.bands, options.nodata
    if isinstance(given, Source):
        return given
    if isinstance(given, rasterio.io.DatasetReaderBase):
        return RasterSource(given, *choices, owned=False)
    if not isinstance(given, str | os.PathLike):
        return ArraySource(given, *choices)
    if picture := open_plain_picture(Path(given), *choices):
        return picture
    with plain_pictures_allowed():
        dataset = open_dataset(Path(given))
    try:
        return as_shown(RasterSource(dataset, *choices, owned=True), Path(given), dataset.driver)
    except BaseException:
        dataset.close()
        raise
