"""Writing 8-bit pixels to image files."""

from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import rasterio
import shapely

from aslant.arrays import Bytes
from aslant.errors import OutputError
from aslant.imagery.georeference import Georeference
from aslant.imagery.opening import plain_pictures_allowed

TILE_FORMATS: dict[str, dict[str, Any]] = {
    "tif": {},
    "png": {"compress_level": 1},
    "jpg": {"quality": 95},
}


def save_tile(pixels: Bytes, path: Path, place: Georeference | None, scene: str) -> None:
    """(H, W, bands) pixels in the suffix's format. A TIFF keeps any bands and the map position."""
    bands = pixels.shape[2]
    if path.suffix == ".tif" and (place or bands not in (1, 3)):
        save_geotiff(pixels, path, place)
    elif bands in (1, 3):
        picture = PIL.Image.fromarray(pixels if bands == 3 else pixels[..., 0])
        picture.save(path, **TILE_FORMATS[path.suffix[1:]])
    else:
        raise OutputError(f"{scene}: has {bands} bands, too many for {path.suffix}; see --bands")


def save_geotiff(pixels: Bytes, path: Path, place: Georeference | None, **tags: str) -> None:
    """Built in memory, since GDAL does not report a disk that fills as it closes a file."""
    height, width, bands = pixels.shape
    profile: dict[str, Any] = {"photometric": "RGB" if bands == 3 else "MINISBLACK"}
    profile |= {"crs": place.crs, "transform": place.transform} if place else {}
    with rasterio.MemoryFile() as memory:
        with plain_pictures_allowed():
            file = memory.open("GTiff", width, height, bands, dtype="uint8", **profile)
        with file:
            file.write(pixels.transpose(2, 0, 1))
            file.update_tags(**tags)
        path.write_bytes(memory.getbuffer())


def blank_outside(pixels: Bytes, area: Any) -> Bytes:
    """The pixels, black outside a shape given in their own coordinates."""
    y, x = np.ogrid[: pixels.shape[0], : pixels.shape[1]]
    return pixels * shapely.intersects_xy(area, x + 0.5, y + 0.5)[..., None]
