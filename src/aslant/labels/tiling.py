"""Cutting scenes and their labels into overlapping tiles."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely import affinity

from aslant import geometry
from aslant.cores import usable_cores
from aslant.errors import ImageError, OptionError, warn
from aslant.geometry import WHOLE_ENOUGH, shares_inside
from aslant.geometry.index import meeting_pairs
from aslant.imagery import Image, ReadOptions, Scene, Tone, Window, gdal_settings, open_source
from aslant.imagery.array import Preloaded
from aslant.imagery.saving import TILE_FORMATS, blank_outside, save_tile
from aslant.imagery.source import Pixels
from aslant.labels.manifest import Cut, Manifest
from aslant.labels.pairing import require_found
from aslant.objects import Objects

_ROW_CACHE_BYTES = 512 << 20
_READ_AT_ONCE = 200_000_000  # bytes; a smaller scene is decoded in one piece, which is faster
_TILES_IN_MEMORY, _MOST_TILES = 16, 1_000_000
Spread = Callable[..., Iterable[Any]]  # `map`, or a pool's


@dataclass(frozen=True)
class Tiling:
    size: int
    overlap: int
    scales: Sequence[float] = (1.0,)
    image_format: str = "tif"
    reading: ReadOptions = field(default_factory=lambda: ReadOptions(wanted=()))

    def __post_init__(self) -> None:
        if not 0 <= self.overlap < self.size or not 32 <= self.size <= 16384:
            raise OptionError("a tile must be 32 to 16384 pixels, and larger than the overlap")
        if not self.scales or not all(1 / 64 <= scale <= 16 for scale in self.scales):
            raise OptionError("each scale must be from 1/64 to 16")
        if self.image_format not in TILE_FORMATS:
            raise OptionError(
                f"unknown image format {self.image_format!r}; choose from {', '.join(TILE_FORMATS)}"
            )

    def starts(self, length: int) -> list[int]:
        """As the devkit has it: the last tile moves back to end with the scene."""
        last = max(0, length - self.size)
        return [*range(0, last, self.size - self.overlap), last]


def cut_into_tiles(
    scenes: Objects, tiling: Tiling, folder: Path, progress: Callable[[float], None]
) -> tuple[Objects, Manifest]:
    """Writes the tiles' pixels into `folder`, and returns their labels."""
    require_found(scenes.images)
    pool = ThreadPoolExecutor(usable_cores())
    try:
        with gdal_settings(_ROW_CACHE_BYTES):
            cutters = [
                _Cutter(number, replace(scenes[rows], images=(image,)), tiling, folder)
                for number, (image, rows) in enumerate(scenes.rows_by_image())
            ]
            # Many scenes run side by side. A few take turns, and share their tiles out instead.
            if len(cutters) >= usable_cores():
                finished = pool.map(partial(_Cutter.run, spread=map), cutters)
            else:
                finished = map(partial(_Cutter.run, spread=pool.map), cutters)
            for done, _ in enumerate(finished, 1):
                progress(done / len(cutters))
    finally:
        pool.shutdown(cancel_futures=True)
    for rule, image in {cutter.tone.rule: cutter.image for cutter in cutters}.items():
        if rule != "8-bit":
            warn(f"{image}: tiles have 8 bits, scaled scene by scene by the rule {rule!r}")
    tiles = Objects.join([part for cutter in cutters for part in cutter.parts], scenes.classes)
    return tiles, Manifest(scenes=scenes, cuts=[cut for cutter in cutters for cut in cutter.cuts])


class _Cutter:
    """The work on one scene."""

    def __init__(self, number: int, labels: Objects, tiling: Tiling, folder: Path) -> None:
        self._number, self._labels, self._tiling, self._folder = number, labels, tiling, folder
        self.image, self.tone = labels.images[0], Tone()
        self.parts: list[Objects] = []
        self.cuts: list[Cut] = []

    def run(self, spread: Spread) -> None:
        path, reading = self.image.path, self._tiling.reading
        with gdal_settings(None), closing(open_source(path, self.image.name, reading)) as file:
            self.image = replace(self.image, georeference=file.image.georeference)
            size = file.image.width * file.image.height * file.bands * file.dtype.itemsize
            source = Preloaded(file) if size <= _READ_AT_ONCE else file
            for scale in dict.fromkeys(self._tiling.scales):
                self._cut(Scene(source, (scale, scale)), scale, spread)

    def _cut(self, scene: Scene, scale: float, spread: Spread) -> None:
        whole, size = scene.whole, self._tiling.size
        lefts, tops = self._tiling.starts(whole.width), self._tiling.starts(whole.height)
        if len(lefts) * len(tops) > _MOST_TILES:
            raise ImageError(f"{self.image}: would make over {_MOST_TILES:,} tiles of {size} px")
        windows = [Window(x, y, x + size, y + size).within(whole) for y in tops for x in lefts]
        area, wanted = self.image.area, windows
        if area is not None:
            area = affinity.scale(area, *scene.scale, origin=(0, 0))
            wanted = [window for window in windows if (area & shapely.box(*window)).area > 0]
        if not self.cuts:  # every scale gets the tone of the first
            scene.measure_tone(wanted)
            self.tone = scene.tone
        scene.tone = self.tone

        tiles: dict[Window, Image] = {}
        for start in range(0, len(wanted), _TILES_IN_MEMORY):
            batch = wanted[start : start + _TILES_IN_MEMORY]
            fetched = list(map(scene.fetch, batch))
            written = spread(partial(self._write, scene, scale, area), batch, fetched)
            tiles |= {window: tile for window, tile in zip(batch, written, strict=True) if tile}
        names = [tiles[window].name if window in tiles else None for window in windows]
        sides = [windows[0].width, windows[0].height]
        self.cuts.append(Cut(self._number, list(scene.scale), sides, lefts, tops, names))
        self.parts.append(self._labels_of(tiles, scene))

    def _write(
        self, scene: Scene, scale: float, area: Any, window: Window, fetched: Pixels
    ) -> Image | None:
        """Saves one tile, black where it is not labelled. One that is all nodata is passed over."""
        pixels, valid = scene.render(window, fetched)
        if valid is not None and not valid.any():
            return None
        if area is not None and not area.covers(frame := shapely.box(*window)):
            pixels = blank_outside(
                pixels, affinity.translate(area & frame, -window.left, -window.top)
            )
        name = f"{self.image.name}__{scale:g}__{window.left}___{window.top}"
        path = (
            self._folder
            / f"{self._number}_{scale}_{window.left}_{window.top}.{self._tiling.image_format}"
        )
        place = self.image.georeference
        place = place and place.of_window(window.left, window.top, scene.scale)
        save_tile(pixels, path, place, str(self.image))
        return Image(name, path, window.width, window.height, place, split=self.image.split)

    def _labels_of(self, tiles: dict[Window, Image], scene: Scene) -> Objects:
        """Boxes are moved, never clipped. One with 70% or less inside a tile is marked as cut."""
        labels, windows = self._labels, np.array(list(tiles), float).reshape(-1, 4)
        rows, ids = meeting_pairs(geometry.upright_bounds(labels.corners * scene.scale), windows)
        inside = shares_inside(labels.corners[rows] * scene.scale, windows[ids])
        order = np.lexsort((rows, ids))
        order = order[inside[order] > 0]
        ids, part = ids[order], labels[rows[order]]
        origins = windows[ids, None, :2]
        moved = replace(
            part,
            keypoints=part.keypoints * scene.scale - origins,
            image_ids=ids,
            images=tuple(tiles.values()),
        )
        return moved.with_corners(part.corners * scene.scale - origins).with_cut_marked(
            inside[order] <= WHOLE_ENOUGH
        )
