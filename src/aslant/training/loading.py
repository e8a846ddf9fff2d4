"""From labelled image files to decoded tiles, as the model will see them in use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from aslant import geometry
from aslant.arrays import Ints
from aslant.card import PADDING, Card
from aslant.cores import usable_cores
from aslant.detection.grid import Grid
from aslant.detection.resolution import choose_scale
from aslant.errors import ImageError
from aslant.imagery import Image, ReadOptions, Scene, Window, gdal_settings, open_source
from aslant.imagery.bands import name_bands
from aslant.labels.checks import NO_AREA
from aslant.objects import Objects
from aslant.training.tiles import Labels, Tiles

_READ = 2048, 2048  # pixels at a time
_RESOLUTION_RANGE = 1.4  # either way; zooming in training covers a little more


def survey(
    images: Sequence[Image], asked: Sequence[int] | None
) -> tuple[tuple[str, ...], tuple[float, ...]]:
    """The bands of a model for these images, and its range of resolution if they have one."""
    names, metres = {}, []
    with gdal_settings():
        for image in images:
            with closing(open_source(image.path, image.name, ReadOptions((), asked))) as source:
                names[name_bands(source.roles, asked)] = image
                if (place := source.image.georeference) and (
                    size := place.metres_per_pixel(image.width / 2, image.height / 2)
                ):
                    metres.append((size[0] * size[1]) ** 0.5)
    most = max(names, key=len)
    for bands, image in names.items():
        if len(bands) not in (1, len(most)):
            raise ImageError(
                f"{image}: has {len(bands)} bands, but {names[most]} has {len(most)}; "
                "choose some that all have with --bands"
            )
    if len(metres) < len(images) / 2:
        return most, ()
    best = float(np.median(metres))
    limits = best / _RESOLUTION_RANGE, best, best * _RESOLUTION_RANGE
    return most, tuple(float(f"{limit:.3g}") for limit in limits)


class _Cut(NamedTuple):
    image: Image
    scale: tuple[float, float]
    windows: list[Window]  # the whole image, or a window for each patch of its labelled area


@dataclass(frozen=True)
class Layout:
    """The tiles that a set of labels makes for a model, before any pixel is read."""

    cuts: list[_Cut]
    labels: Labels
    sizes: Ints

    @staticmethod
    def of(objects: Objects, card: Card) -> "Layout":
        """The objects' classes are among the card's, and their images measured and placed."""
        objects = objects[np.abs(geometry.quad_areas(objects.corners)) >= NO_AREA]
        cuts, rows, moves = [], [], []
        for image, mine in objects.rows_by_image():
            scale = choose_scale(image, card, None)[0]
            whole, exact = Scene.extent(image, scale)
            cuts.append(_Cut(image, scale, _labelled_windows(image, whole, exact)))
            for window in cuts[-1].windows:
                rows.append(mine)
                if image.area is not None:
                    corners, bounds = objects.corners[mine] * exact, np.array(window, float)
                    rows[-1] = mine[geometry.shares_inside(corners, bounds) > 0]
                moves.append((*exact, *window[:2]))
        sizes = np.array([(w.width, w.height) for cut in cuts for w in cut.windows]).reshape(-1, 2)
        tiles = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        objects, move = objects[np.concatenate(rows)], np.array(moves)[tiles, None]
        objects = objects.with_corners(objects.corners * move[..., :2] - move[..., 2:])
        keypoints = objects.keypoints * move[..., :2] - move[..., 2:]
        outside = ((objects.centres < 0) | (objects.centres > sizes[tiles])).any(1)
        ignored = objects.difficult | outside
        classes = np.array([card.classes.index(name) for name in objects.classes])[objects.labels]
        labels = Labels(tiles, objects.boxes, classes, objects.headings, ignored, keypoints)
        return Layout(cuts, labels, sizes)

    def decode(
        self,
        card: Card,
        reading: ReadOptions,
        memory: float,
        scratch: Path | None,
        progress: Callable[[float], None] = lambda _: None,
    ) -> tuple[Tiles, Card]:
        """The tiles, and the card with what their pixels were like."""
        tiles = Tiles(self.sizes, len(card.bands), self.labels, memory, scratch)
        firsts = np.cumsum([0, *(len(cut.windows) for cut in self.cuts)]).tolist()
        rules, means = set(), []
        pool = ThreadPoolExecutor(usable_cores())
        try:
            jobs = pool.map(
                lambda cut, first: _decode(cut, reading, tiles, first), self.cuts, firsts
            )
            for done, (rule, brightness) in enumerate(jobs, 1):
                progress(done / len(self.cuts))
                rules.add(rule)
                means += brightness
        finally:
            pool.shutdown(cancel_futures=True)
        rules |= {"8-bit", "stretch"} if rules & {"8-bit", "stretch"} else set()
        # A few tiles of black margin or glare do not make such images familiar.
        brightness_range = tuple(round(float(mean)) for mean in np.percentile(means, [1, 99]))
        return tiles, replace(card, trained_on=tuple(sorted(rules)), brightness=brightness_range)


def _labelled_windows(image: Image, whole: Window, scale: tuple[float, float]) -> list[Window]:
    if image.area is None:
        return [whole]
    bounds = shapely.bounds(shapely.get_parts(image.area)) * np.tile(scale, 2)
    edges = np.c_[np.floor(bounds[:, :2]), np.ceil(bounds[:, 2:])]
    windows = [Window(*map(int, row)).within(whole) for row in edges if np.isfinite(row).all()]
    return [window for window in windows if min(window.width, window.height) > 0]


def _decode(cut: _Cut, reading: ReadOptions, tiles: Tiles, first: int) -> tuple[str, list[float]]:
    """Fills one image's tiles. Outside the labelled area they get padding, hiding what is there."""
    image, means = cut.image, []
    with gdal_settings(None), closing(open_source(image.path, image.name, reading)) as source:
        scene = Scene(source, cut.scale)
        parts = [
            (tile, window, part.moved(*window[:2]).within(window))
            for tile, window in enumerate(cut.windows, first)
            for part in Grid.over(window, _READ, 0).windows
        ]
        scene.measure_tone([part for _, _, part in parts])
        for tile, window, part in parts:
            pixels = tiles[tile][part.moved(-window.left, -window.top).slices]
            pixels[:] = scene.render(part, scene.fetch(part))[0]
            means.append(float(pixels[::8, ::8].mean()))
            if image.area is not None:
                to_image = ~Affine.scale(*scene.scale) @ Affine.translation(*part[:2])
                pixels[geometry_mask([image.area], pixels.shape[:2], to_image)] = PADDING
        return scene.tone.rule, means
