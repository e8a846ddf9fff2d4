"""The images from which INT8 takes its ranges."""

import numpy as np

from aslant.arrays import Bytes
from aslant.card import PADDING
from aslant.detection.grid import ALIGNMENT
from aslant.training.tiles import Tiles

SAMPLES = 64
_SIDE = 384
CALIBRATION_PIXELS = SAMPLES * _SIDE**2


def calibration_crops(tiles: Tiles, window: tuple[int, ...] = ()) -> list[Bytes]:
    """Crops round objects of every class in turn, since those drive the highest activations."""
    labels, rng = tiles.labels.take(~tiles.labels.ignored), np.random.default_rng(0)
    fitting = np.minimum(-(-tiles.sizes.max(0) // ALIGNMENT) * ALIGNMENT, _SIDE)
    size, classes, crops = np.array(window or fitting), np.unique(labels.classes), []
    for label in np.resize(classes, SAMPLES):
        row = rng.choice(np.flatnonzero(labels.classes == label))
        tile = labels.tiles[row]
        corner = labels.boxes[row, :2] - size * rng.uniform(0.25, 0.75, 2)
        left, top = np.minimum(corner, tiles.sizes[tile] - size).clip(0).astype(int)
        part = tiles[tile][top : top + size[1], left : left + size[0]]
        crops.append(np.full((size[1], size[0], tiles.bands), PADDING, np.uint8))
        crops[-1][: part.shape[0], : part.shape[1]] = part
    return crops
