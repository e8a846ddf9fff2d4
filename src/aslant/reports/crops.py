"""Each object cut out and turned upright."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image

from aslant.arrays import Bytes, Floats
from aslant.cores import overlapped
from aslant.errors import OutputError
from aslant.files import as_file_name, check_targets
from aslant.imagery import Scene, Source, Window, gdal_settings
from aslant.imagery.saving import save_tile
from aslant.imagery.scene import through_pillow
from aslant.objects import Objects
from aslant.reports.pictures import strips_of

_FILTER_REACH = 2  # pixels, for bicubic
_CACHED_ROWS, _BAND = 1024, 512
_BATCH = 16


def check_crops_folder(folder: Path) -> None:
    """Crops left by another run would pass for this one's, and may have been sorted by hand."""
    check_targets([folder], ())
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OutputError(f"{folder}: exists already, and crops need a new or empty folder")


def crop_names(objects: Objects, bands: int) -> list[Path]:
    """CLASS/IMAGE_NUMBER, counted from 1 through all the objects, like the rows of a map layer."""
    classes = [Path(as_file_name(name)) for name in objects.classes]
    images = [as_file_name(image.name) for image in objects.images]
    digits, suffix = len(str(len(objects))), "png" if bands in (1, 3) else "tif"
    rows = enumerate(zip(objects.labels, objects.image_ids, strict=True), 1)
    return [classes[label] / f"{images[i]}_{n:0{digits}}.{suffix}" for n, (label, i) in rows]


def write_crops(source: Source, corners: Floats, files: Sequence[Path], margin: int) -> None:
    scene = Scene(source)
    scene.measure_tone(strips_of(scene, scene.whole))
    for folder in {file.parent for file in files}:
        folder.mkdir(exist_ok=True)
    # Some formats can only be read downwards, and a row of tiles may outgrow the cache.
    left, top = corners.min(1).T
    order = np.lexsort((left, top // _BAND)).tolist()

    def cut(rows: list[int]) -> list[Bytes]:
        return [upright_crop(scene, corners[row], margin) for row in rows]

    def save(rows: list[int], crops: list[Bytes]) -> None:
        for row, crop in zip(rows, crops, strict=True):
            save_tile(crop, files[row], None, str(files[row]))

    batches = [order[first : first + _BATCH] for first in range(0, len(order), _BATCH)]
    with gdal_settings(source.row_bytes * _CACHED_ROWS):
        list(overlapped(save, batches, map(cut, batches)))


def upright_crop(scene: Scene, corners: Floats, margin: int = 0) -> Bytes:
    """(H, W, bands), with the first of the clockwise edges on top; black where there is no data."""
    edges = corners[[1, 3]] - corners[0]
    inner = np.maximum(np.linalg.norm(edges, axis=1).round(), 1)
    steps = edges / inner[:, None]  # on the image, for one pixel right and one down in the crop
    origin, size = corners[0] - margin * steps.sum(0), inner + 2 * margin
    width, height = size.astype(int).tolist()

    outline = origin + (np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size) @ steps
    reach = np.r_[np.floor(outline.min(0)) - _FILTER_REACH, np.ceil(outline.max(0)) + _FILTER_REACH]
    window = Window(*reach.astype(int).tolist()).within(scene.whole)
    if window.width <= 0 or window.height <= 0:
        return np.zeros((height, width, scene.source.bands), np.uint8)
    pixels, valid = scene.render(window, scene.fetch(window))
    pixels = pixels if valid is None else pixels * valid[..., None]

    matrix = np.c_[steps.T, origin - window[:2]].ravel().tolist()
    how = (width, height), PIL.Image.Transform.AFFINE, matrix, PIL.Image.Resampling.BICUBIC
    return through_pillow(pixels, lambda part: part.transform(*how))
