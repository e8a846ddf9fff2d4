"""Which windows of a scene are to be searched."""

import numpy as np

from aslant.arrays import Floats, Ints
from aslant.detection.grid import Grid
from aslant.detection.settings import Settings
from aslant.errors import ImageError
from aslant.imagery import Scene

MOST_WINDOWS = 1_000_000
_BLOCKS_AT_FIRST, _SPLIT = 4096, 4
_MARGIN = 0.25  # of a block; its long edges may bend in the polygons' CRS


def wanted_windows(grid: Grid, scene: Scene, settings: Settings) -> list[int]:
    """Those that meet the area and are not excluded, in the grid's order."""
    area, exclude, image = settings.area, settings.exclude, scene.source.image
    if not area and not exclude:
        _require_few(len(grid), scene)
        return list(range(len(grid)))
    indices = _near_area(grid, scene, settings)
    bounds = np.minimum(grid.bounds(indices), np.tile(scene.whole[2:], 2)) / np.tile(scene.scale, 2)
    wanted = area.touches(image, bounds) if area else np.ones(len(indices), bool)
    if exclude:
        wanted &= ~exclude.covers(image, bounds)
    return np.sort(indices[wanted]).tolist()


def _near_area(grid: Grid, scene: Scene, settings: Settings) -> Ints:
    """Narrows down from large blocks of windows, so a harbour in a country costs as a harbour."""
    shape, side = np.array([len(grid.lefts), len(grid.tops)]), 1
    while np.ceil(shape / side).prod() > _BLOCKS_AT_FIRST:
        side *= _SPLIT
    blocks = _corners(-(-shape // side)) * side
    while side > 1:
        if settings.area:
            bounds = _widened(grid, blocks, side) / np.tile(scene.scale, 2)
            blocks = blocks[settings.area.touches(scene.source.image, bounds)]
        side //= _SPLIT
        blocks = (blocks[:, None] + _corners(np.array([_SPLIT, _SPLIT])) * side).reshape(-1, 2)
        blocks = blocks[(blocks < shape).all(1)]
        _require_few(len(blocks), scene)
    return blocks[:, 1] * shape[0] + blocks[:, 0]


def _corners(shape: Ints) -> Ints:
    """Every column and row below `shape`."""
    return np.indices(shape.tolist()).reshape(2, -1).T


def _widened(grid: Grid, blocks: Ints, side: int) -> Floats:
    """The bounds of blocks of so many windows a side, with a margin."""
    first = grid.bounds(blocks[:, 1] * len(grid.lefts) + blocks[:, 0])[:, :2]
    size = side * np.array([grid.width, grid.height])
    return np.c_[first - _MARGIN * size, first + (1 + _MARGIN) * size]


def _require_few(windows: int, scene: Scene) -> None:
    if windows > MOST_WINDOWS:
        image = scene.source.image
        raise ImageError(
            f"{image}: its {image.width:,} x {image.height:,} px would take over "
            f"{MOST_WINDOWS:,} windows; search a part with --area, or give a larger --window"
        )
