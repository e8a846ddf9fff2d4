"""Finding copies of one picture among many."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from aslant.arrays import Array
from aslant.cores import usable_cores
from aslant.errors import ImageError
from aslant.geometry.index import meeting_pairs
from aslant.imagery.opening import ReadOptions, gdal_settings, open_source
from aslant.imagery.scene import Scene
from aslant.imagery.source import Image

_SIDE = 32
_LEAST_CORRELATION = 0.995
_NEAR = 0.01  # in the two summaries that narrow the search


def same_pictures(
    images: Sequence[Image], worth: Callable[[Image, Image], bool]
) -> Iterator[tuple[Image, Image]]:
    """Pairs of one size whose thumbnails all but agree, among the pairs that are `worth` a look."""
    with gdal_settings(), ThreadPoolExecutor(usable_cores()) as pool:
        thumbnails = np.array(list(pool.map(_thumbnail, images)))
    # Comparing all with all would be quadratic, so search by the tilt of brightness along x and y.
    ramp = np.linspace(-1, 1, _SIDE) / np.linalg.norm(np.linspace(-1, 1, _SIDE)) / _SIDE**0.5
    detailed = np.flatnonzero(thumbnails.any((1, 2)))
    tilts = np.c_[thumbnails[detailed].sum(1) @ ramp, thumbnails[detailed].sum(2) @ ramp]
    bounds = np.c_[tilts - _NEAR / 2, tilts + _NEAR / 2]
    for first, second in sorted(
        zip(*(detailed[side].tolist() for side in meeting_pairs(bounds, bounds)), strict=True)
    ):
        a, b = images[first], images[second]
        if (
            first < second
            and a.whole == b.whole
            and worth(a, b)
            and np.vdot(thumbnails[first], thumbnails[second]) > _LEAST_CORRELATION
        ):
            yield a, b


def _thumbnail(image: Image) -> Array:
    """Of mean 0 and length 1; all zero for a picture that is blank or cannot be read."""
    try:
        with (
            gdal_settings(None),
            closing(open_source(image.path, image.name, ReadOptions(bands=[1]))) as source,
        ):
            fine = [min(1, 8 * _SIDE / side) for side in (source.image.width, source.image.height)]
            scene = Scene(source, (_SIDE / source.image.width, _SIDE / source.image.height))
            scene.step = max(1, int(1 / max(fine)))  # skipping more would alias fine texture
            scene.measure_tone([scene.whole])
            pixels = scene.render(scene.whole, scene.fetch(scene.whole))[0][..., 0].astype(
                np.float32
            )
    except ImageError:
        return np.zeros((_SIDE, _SIDE), np.float32)
    pixels -= pixels.mean()
    return pixels / (np.linalg.norm(pixels) or 1)
